/* The greatest integer in each row, which native compilers vectorize themselves. */
void kernel(int m, int n, int *top, const int *a) {
    for (int i = 0; i < m; i++) {
        int best = a[i * n];
        for (int j = 1; j < n; j++)
            if (a[i * n + j] > best) best = a[i * n + j];
        top[i] = best;
    }
}
