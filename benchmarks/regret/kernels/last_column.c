/* Each row's result is overwritten until the last column, so native compilers drop the inner loop. */
void kernel(int m, int n, int *restrict out, const int *restrict low, const int *restrict x) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) out[i] = x[j] > low[i] ? x[j] : low[i];
}
