/* Each iteration reads what the one before it stored, and the first store to b is dead. */
void kernel(int m, int n, double a[m][n], double b[m][n], const double *scale) {
    for (int i = 0; i < m; i++)
        for (int j = 1; j < n; j++) {
            b[i][j] = a[i][j] + 1;
            a[i][j] = b[i][j] + a[i][j - 1] * (scale[i] / 3);
            b[i][j] = 0;
        }
}
