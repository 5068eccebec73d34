/* Strides and an offset that are known only at run time. */
#include "form.h"

KERNEL void kernel(int m, int n, double *y, int incy, const double *a, int offset, int lda, const double *x, int incx) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) y[j * incy] += a[offset + i * lda + j] * x[i * incx];
}

int main(void) {
    double *y = doubles(2 * N), *a = doubles(M * 60 + 5), *x = doubles(3 * M);
    kernel(M, N, y, 1, a, 5, 60, x, 1);
    kernel(M, N, y, 2, a, 5, 60, x, 3);
    SHOW(y, 2 * N);
}
