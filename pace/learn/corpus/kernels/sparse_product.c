/* y = A x, for A in compressed rows. */
void kernel(int n, double *y, const int *start, const int *column, const double *value, const double *x) {
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int e = start[i]; e < start[i + 1]; e++) sum += value[e] * x[column[e]];
        y[i] = sum;
    }
}
