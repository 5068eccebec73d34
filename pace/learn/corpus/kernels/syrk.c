/* The lower triangle of C += A A^T. */
void kernel(int n, int p, double *c, const double *a) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            double sum = c[i * n + j];
            for (int k = 0; k < p; k++) sum += a[i * p + k] * a[j * p + k];
            c[i * n + j] = sum;
        }
}
