/* Yee's scheme for a transverse magnetic wave in a plane. */
void kernel(int steps, int n, float courant, float *ez, float *hx, float *hy) {
    for (int t = 0; t < steps; t++) {
        for (int y = 0; y < n - 1; y++)
            for (int x = 0; x < n - 1; x++) {
                hx[y * n + x] -= courant * (ez[(y + 1) * n + x] - ez[y * n + x]);
                hy[y * n + x] += courant * (ez[y * n + x + 1] - ez[y * n + x]);
            }
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                ez[y * n + x] += courant * (hy[y * n + x] - hy[y * n + x - 1] - hx[y * n + x] + hx[(y - 1) * n + x]);
    }
}
