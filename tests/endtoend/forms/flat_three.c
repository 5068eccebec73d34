/* A flat subscript of three dimensions. */
#include "form.h"

KERNEL void kernel(int nx, int ny, int nz, double *out, const double *u) {
    for (int x = 1; x < nx; x++)
        for (int y = 0; y < ny - 1; y++)
            for (int z = 0; z < nz; z++)
                out[z * ny * nx + y * nx + x] = u[(z * ny + y + 1) * nx + x] - u[(z * ny + y) * nx + x - 1];
}

int main(void) {
    double *out = doubles(M * P * 7);
    kernel(M, P, 7, out, doubles(M * P * 7));
    SHOW(out, M * P * 7);
}
