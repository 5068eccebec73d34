/* C = A B, with flat subscripts. */
void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < p; k++) sum += a[i * p + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
