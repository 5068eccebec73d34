/* C = A B, with a pointer to each row. */
void kernel(int m, int n, int p, double **c, double **a, double **b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < p; k++) sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
}
