/* Unsigned and narrow counters. */
#include "form.h"

KERNEL void kernel(uint8_t m, unsigned n, short p, int *c, const int *a, const int *b) {
    for (uint8_t i = 0; i < m; i++)
        for (unsigned j = 0; j < n; j++)
            for (short k = 0; k < p; k++) c[i * n + j] += a[i * p + k] * b[k * n + j];
}

int main(void) {
    int *c = ints(M * N, 100);
    kernel(M, N, P, c, ints(M * P, 100), ints(P * N, 100));
    SHOW(c, M * N);
}
