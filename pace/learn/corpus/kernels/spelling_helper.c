/* C = A B, with the inner loop in a function. */
static double dot(int count, const double *x, const double *y, int stride) {
    double sum = 0;
    for (int k = 0; k < count; k++) sum += x[k] * y[k * stride];
    return sum;
}

void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) c[i * n + j] = dot(p, a + i * p, b + j, n);
}
