/* A stencil whose last row and whose source term change with the time step. */
void kernel(int steps, int n, double u[n][n], double v[n][n], const double wall[steps], const double rain[steps][n]) {
    for (int t = 0; t < steps; t++) {
        for (int x = 0; x < n; x++) u[n - 1][x] = wall[t];
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) v[y][x] = u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1] + rain[t][x];
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) u[y][x] = 0.25 * v[y][x];
    }
}
