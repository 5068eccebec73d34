/* Five-point relaxation, with two buffers that are swapped. */
void kernel(int steps, int n, double *now, double *next) {
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                int at = y * n + x;
                next[at] = 0.25 * (now[at - n] + now[at - 1] + now[at + 1] + now[at + n]);
            }
        double *old = now;
        now = next;
        next = old;
    }
}
