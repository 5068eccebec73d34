/* Loops that count down, in the signed and in the unsigned idiom. */
#include "form.h"

KERNEL void kernel(int m, size_t n, double *a) {
    for (size_t j = n; j-- > 0;)
        for (int i = m - 2; i >= 0; i--) a[i * n + j] -= 0.3 * a[(i + 1) * n + j];
}

int main(void) {
    double *a = doubles(M * N);
    kernel(M, N, a);
    SHOW(a, M * N);
}
