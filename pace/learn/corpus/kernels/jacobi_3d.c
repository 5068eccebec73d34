/* Seven-point diffusion, there and back between two grids. */
#define DIFFUSED(g) \
    (0.4 * g[z][y][x] + 0.1 * (g[z - 1][y][x] + g[z + 1][y][x] + g[z][y - 1][x] + g[z][y + 1][x] + g[z][y][x - 1] + \
                               g[z][y][x + 1]))

void kernel(int steps, int n, double u[n][n][n], double v[n][n][n]) {
    for (int t = 0; t < steps; t++) {
        for (int z = 1; z <= n - 2; z++)
            for (int y = 1; y <= n - 2; y++)
                for (int x = 1; x <= n - 2; x++) v[z][y][x] = DIFFUSED(u);
        for (int z = 1; z <= n - 2; z++)
            for (int y = 1; y <= n - 2; y++)
                for (int x = 1; x <= n - 2; x++) u[z][y][x] = DIFFUSED(v);
    }
}
