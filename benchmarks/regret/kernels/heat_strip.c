/* Explicit time steps on a rectangle that may be long and narrow. */
void kernel(int steps, int h, int w, double *a, double *b) {
    int s = w + 2;
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y <= h; y++)
            for (int x = 1; x <= w; x++)
                b[y * s + x] = 0.25 * (a[y * s + x - 1] + a[y * s + x + 1] + a[(y - 1) * s + x] + a[(y + 1) * s + x]);
        for (int y = 1; y <= h; y++)
            for (int x = 1; x <= w; x++)
                a[y * s + x] = 0.25 * (b[y * s + x - 1] + b[y * s + x + 1] + b[(y - 1) * s + x] + b[(y + 1) * s + x]);
    }
}
