/* C = A B, under a pragma. */
void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
#pragma omp parallel for schedule(static)
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < p; k++) sum += a[i * p + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
