/* B = U B in place, for an upper triangular U. */
void kernel(int m, int n, double *b, const double *u) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = i; k < m; k++) sum += u[i * m + k] * b[k * n + j];
            b[i * n + j] = sum;
        }
}
