/* The rows are so short that a time tile leaves them whole. */
void kernel(int steps, int n, double u[n][128], double v[n][128]) {
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < 127; x++) v[y][x] = u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1];
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < 127; x++) u[y][x] = 0.25 * v[y][x];
    }
}
