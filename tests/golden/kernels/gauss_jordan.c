/* Each pivot clears its column above and below it, from the pivot's own column on. */
void kernel(int n, double m[n][n + 1]) {
    for (int p = 0; p < n; p++)
        for (int row = 0; row < n; row++) {
            if (row == p) continue;
            double ratio = m[row][p] / m[p][p];
            for (int column = p; column <= n; column++) m[row][column] -= ratio * m[p][column];
        }
}
