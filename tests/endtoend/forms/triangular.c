/* An imperfect triangular nest: elimination without pivoting. */
#include "form.h"

KERNEL void kernel(int n, double *a) {
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            a[i * n + k] /= a[k * n + k];
            for (int j = k + 1; j < n; j++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
        }
}

int main(void) {
    double *a = doubles(N * N);
    for (int i = 0; i < N; i++) a[i * N + i] += N;
    kernel(N, a);
    SHOW(a, N * N);
}
