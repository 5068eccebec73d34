/* The upper triangle of C += A^T B + B^T A. */
void kernel(int n, int p, double c[n][n], double a[p][n], double b[p][n]) {
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++)
            for (int k = 0; k < p; k++) c[i][j] += a[k][i] * b[k][j] + b[k][i] * a[k][j];
}
