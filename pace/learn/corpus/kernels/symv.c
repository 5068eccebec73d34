/* y += S x, reading each element of the lower triangle once. */
void kernel(int n, double *y, const double *s, const double *x) {
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < i; j++) {
            sum += s[i * n + j] * x[j];
            y[j] += s[i * n + j] * x[i];
        }
        y[i] += sum + s[i * n + i] * x[i];
    }
}
