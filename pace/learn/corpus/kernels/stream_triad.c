/* A = B + s C, already in the best order. */
void kernel(int m, int n, double s, double *a, const double *b, const double *c) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) a[i * n + j] = b[i * n + j] + s * c[i * n + j];
}
