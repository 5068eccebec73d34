/* A = L U in place by inner products: a row of U, then a column of L. */
void kernel(int n, double a[n][n]) {
    for (int d = 0; d < n; d++) {
        for (int j = d; j < n; j++)
            for (int k = 0; k < d; k++) a[d][j] -= a[d][k] * a[k][j];
        for (int i = d + 1; i < n; i++) {
            for (int k = 0; k < d; k++) a[i][d] -= a[i][k] * a[k][d];
            a[i][d] /= a[d][d];
        }
    }
}
