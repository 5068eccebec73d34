/* Explicit diffusion on a line, copied back after each step. */
void kernel(int steps, int n, double *u, double *next) {
    for (int t = 0; t < steps; t++) {
        for (int x = 1; x < n - 1; x++) next[x] = 0.5 * u[x] + 0.25 * (u[x - 1] + u[x + 1]);
        for (int x = 1; x < n - 1; x++) u[x] = next[x];
    }
}
