/* A += u v^T, then y = A x. */
void kernel(int n, double a[n][n], double y[n], const double u[n], const double v[n], const double x[n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) a[i][j] += u[i] * v[j];
    for (int i = 0; i < n; i++) {
        y[i] = 0;
        for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];
    }
}
