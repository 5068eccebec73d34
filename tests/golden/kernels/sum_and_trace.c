/* Only the last statement keeps the outer loop serial, so threads call for a distribution that one core does not. */
void kernel(int n, double *trace, double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) a[i][j] += b[i][j];
        *trace += a[i][i];
    }
}
