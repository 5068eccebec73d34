/* Division in a bound and a remainder in a condition. */
#include "form.h"

KERNEL void kernel(int h, int w, double *u, const double *f) {
    for (int x = 1; x < w / 2; x++)
        for (int y = 0; y < (h + 1) / 2; y++)
            if ((x + y) % 2 == 0) u[y * w + x] = f[y * w + x - 1] + f[y * w + x + 1];
}

int main(void) {
    double *u = doubles(M * N);
    kernel(M, N, u, doubles(M * N));
    SHOW(u, M * N);
}
