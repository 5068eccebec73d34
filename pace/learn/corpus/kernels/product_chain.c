/* D = (A B) C, at a power-of-two size. */
void kernel(int n, double d[n][n], double ab[n][n], double a[n][n], double b[n][n], double c[n][n]) {
    int row, col, t;
    for (row = 0; row < n; row++)
        for (col = 0; col < n; col++) {
            ab[row][col] = 0;
            for (t = 0; t < n; t++) ab[row][col] += a[row][t] * b[t][col];
        }
    for (row = 0; row < n; row++)
        for (col = 0; col < n; col++) {
            d[row][col] = 0;
            for (t = 0; t < n; t++) d[row][col] += ab[row][t] * c[t][col];
        }
}
