/* A condition that does not change in the nest, and guards a null pointer. */
#include "form.h"

KERNEL void kernel(int m, int n, double *a, const double *scale, int negate) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            if (scale) a[i * n + j] *= scale[j];
            if (negate) a[i * n + j] = -a[i * n + j];
        }
}

int main(void) {
    double *a = doubles(M * N);
    kernel(M, N, a, NULL, 1);
    kernel(M, N, a, doubles(N), 0);
    SHOW(a, M * N);
}
