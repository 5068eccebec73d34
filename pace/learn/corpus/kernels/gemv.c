/* y = A x in floats. */
void kernel(int m, int n, float *y, const float *a, const float *x) {
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = 0; j < n; j++) sum += *a++ * x[j];
        y[i] = sum;
    }
}
