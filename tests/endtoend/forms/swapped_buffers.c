/* A time loop that swaps two buffers. */
#include "form.h"

KERNEL double *kernel(int steps, int h, int w, double *now, double *next) {
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < h - 1; y++)
            for (int x = 1; x < w - 1; x++)
                next[y * w + x] =
                    0.25 * (now[(y - 1) * w + x] + now[y * w + x - 1] + now[y * w + x + 1] + now[(y + 1) * w + x]);
        double *old = now;
        now = next;
        next = old;
    }
    return now;
}

int main(void) {
    double *u = doubles(M * N), *v = doubles(M * N);
    for (int steps = 4; steps < 6; steps++) printf("%d\n", kernel(steps, M, N, u, v) == u);
    SHOW(u, M * N);
    SHOW(v, M * N);
}
