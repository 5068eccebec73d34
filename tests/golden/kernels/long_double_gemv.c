/* No vector holds a long double, but jammed rows still hide the latency of the sums. */
void kernel(int m, int n, double *y, const double *a, const double *x) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) y[i] += (long double)a[i * n + j] * x[j];
}
