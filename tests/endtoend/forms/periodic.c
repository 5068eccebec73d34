/* Periodic boundaries. */
#include "form.h"

KERNEL void kernel(int h, int w, double *out, const double *u) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            out[y * w + x] = u[(y + 1) % h * w + x] + u[(y + h - 1) % h * w + x] + u[y * w + (x + 1) % w] +
                             u[y * w + (x - 1 + w) % w];
}

int main(void) {
    double *out = doubles(M * N);
    kernel(M, N, out, doubles(M * N));
    SHOW(out, M * N);
}
