/* With so few rows, no element of B is used often enough to pay for packing it. Cache blocks still pay. */
void kernel(int n, int p, double c[12][n], double a[12][p], double b[p][n]) {
    for (int i = 0; i < 12; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < p; k++) c[i][j] += a[i][k] * b[k][j];
}
