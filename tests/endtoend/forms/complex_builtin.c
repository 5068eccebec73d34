/* The complex type of C. */
#include <complex.h>
#include "form.h"

KERNEL void kernel(int m, int n, double complex *y, const double complex *a, const double complex *x) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) y[j] += a[i * n + j] * x[i];
}

int main(void) {
    double *y = doubles(2 * N);
    kernel(M, N, (void *)y, (void *)doubles(2 * M * N), (void *)doubles(2 * M));
    SHOW(y, 2 * N);
}
