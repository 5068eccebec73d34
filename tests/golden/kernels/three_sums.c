/* Each point of a register tile has three sums, so the tile has room for only one vector in each row. */
void kernel(int n, double c[n][n], double d[n][n], double e[n][n], double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                c[i][j] += a[i][k] * b[k][j];
                d[i][j] += c[i][j];
                e[i][j] += d[i][j];
            }
}
