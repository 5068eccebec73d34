/* Sweeps for Poisson's equation, in place. */
void kernel(int sweeps, int n, double u[n][n], double f[n][n]) {
    for (int s = 0; s < sweeps; s++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                u[y][x] = 0.25 * (u[y - 1][x] + u[y][x - 1] + u[y][x + 1] + u[y + 1][x] + f[y][x]);
}
