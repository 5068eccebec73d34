/* C += S B, for a symmetric S of which only the lower triangle is stored. */
void kernel(int m, int n, double c[m][n], double s[m][m], double b[m][n]) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            for (int k = 0; k <= i; k++) c[i][j] += s[i][k] * b[k][j];
            for (int k = i + 1; k < m; k++) c[i][j] += s[k][i] * b[k][j];
        }
}
