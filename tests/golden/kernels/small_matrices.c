/* The declared sizes are too small for threads to pay, but only the run-time test knows the real number of rows. */
void kernel(int m, int n, double a[32][32], double b[32][32]) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) a[i][j] += b[j][i];
}
