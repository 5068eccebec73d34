/* Parameters of a fixed size, and constant bounds. */
#include "form.h"

KERNEL void kernel(double c[M][N], double a[M][P], double b[P][N]) {
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < P; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
    double *c = doubles(M * N);
    kernel((void *)c, (void *)doubles(M * P), (void *)doubles(P * N));
    SHOW(c, M * N);
}
