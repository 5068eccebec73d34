/* B += s A, walked down the columns as a port from Fortran would. */
void kernel(int m, int n, double s, double b[m][n], double a[m][n]) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) b[i][j] += s * a[i][j];
}
