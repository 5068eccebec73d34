/* Flat arrays with leading dimensions, through local pointers, with a local accumulator. */
#include "form.h"

KERNEL void kernel(long m, long n, long p, double alpha, double *work, long lda, long ldb, double *c, long ldc) {
    const double *a = work, *b = work + m * lda;
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) {
            double sum = 0;
            for (long k = 0; k < p; k++) sum += a[i * lda + k] * b[k * ldb + j];
            c[i * ldc + j] = alpha * sum + c[i * ldc + j];
        }
}

int main(void) {
    double *c = doubles(M * 60);
    kernel(M, N, P, 1.5, doubles(M * 31 + P * 64), 31, 64, c, 60);
    SHOW(c, M * 60);
}
