/* A volume as pointers to pointers to rows. */
#include "form.h"

KERNEL void kernel(int nx, int ny, int nz, double ***out, double ***u) {
    for (int k = 1; k < nz - 1; k++)
        for (int j = 0; j < ny; j++)
            for (int i = 1; i < nx; i++) out[i][j][k] = u[i][j][k - 1] + u[i][j][k + 1] - u[i - 1][j][k];
}

int main(void) {
    double **out[5], **u[5];
    for (int i = 0; i < 5; i++) out[i] = rows_of(P, N), u[i] = rows_of(P, N);
    kernel(5, P, N, out, u);
    for (int r = 0; r < 5 * P; r++) SHOW(out[r / P][r % P], N);
}
