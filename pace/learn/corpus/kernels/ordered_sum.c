/* The sum of all elements: one chain of additions that must keep its order. */
void kernel(int m, int n, double *total, const double *a) {
    double sum = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
    *total = sum;
}
