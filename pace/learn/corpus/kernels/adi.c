/* Implicit diffusion in alternating directions: a factored tridiagonal solve on each row, then on each column. */
void kernel(int steps, int n, double r, double *u, const double *pivot) {
    for (int t = 0; t < steps; t++) {
        for (int y = 0; y < n; y++) {
            for (int x = 1; x < n; x++) u[y * n + x] = (u[y * n + x] + r * u[y * n + x - 1]) * pivot[x];
            for (int x = n - 2; x >= 0; x--) u[y * n + x] += r * pivot[x] * u[y * n + x + 1];
        }
        for (int x = 0; x < n; x++) {
            for (int y = 1; y < n; y++) u[y * n + x] = (u[y * n + x] + r * u[(y - 1) * n + x]) * pivot[y];
            for (int y = n - 2; y >= 0; y--) u[y * n + x] += r * pivot[y] * u[(y + 1) * n + x];
        }
    }
}
