/* Each point of a register tile has two sums that depend on each other, so a tile of the usual size would spill. */
void kernel(int n, double c[n][n], double d[n][n], double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                c[i][j] += a[i][k] * b[k][j];
                d[i][j] += c[i][j];
            }
}
