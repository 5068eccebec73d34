/* B = A^T. */
void kernel(int m, int n, double *b, const double *a) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) b[j * m + i] = a[i * n + j];
}
