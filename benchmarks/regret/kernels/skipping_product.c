/* A product that passes over the zeros of its first operand. */
void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int k = 0; k < p; k++)
            if (a[i * p + k] != 0)
                for (int j = 0; j < n; j++) c[i * n + j] += a[i * p + k] * b[k * n + j];
}
