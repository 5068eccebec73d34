/* r = A x - b and g = A^T r: the gradient of least squares. */
void kernel(int m, int n, double *g, double *r, const double *a, const double *x, const double *b) {
    for (int i = 0; i < m; i++) {
        r[i] = -b[i];
        for (int j = 0; j < n; j++) r[i] += a[i * n + j] * x[j];
    }
    for (int j = 0; j < n; j++) {
        g[j] = 0;
        for (int i = 0; i < m; i++) g[j] += a[i * n + j] * r[i];
    }
}
