/* Two products with one matrix share a loop body, but each wants its vectors along a different loop. */
void kernel(int m, int n, double *s, double *q, const double *a, const double *p, const double *r) {
    for (int i = 0; i < m; i++) {
        q[i] = 0;
        for (int j = 0; j < n; j++) {
            s[j] += r[i] * a[i * n + j];
            q[i] += a[i * n + j] * p[j];
        }
    }
}
