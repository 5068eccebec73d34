/* The divider is busy with any register tile, so a small one is as fast as a large one. */
void kernel(int n, double c[n][n], double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] / b[k][j];
}
