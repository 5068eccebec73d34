/* The outer loop is parallel, but too short to occupy a team of threads. */
void kernel(int n, double a[3][n][n], double b[3][n][n]) {
    for (int plane = 0; plane < 3; plane++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) a[plane][i][j] += b[plane][i][j] / 3;
}
