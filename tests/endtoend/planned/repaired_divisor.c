/* The second division is certain, but says nothing about the first: the divisor changes between them.
   plan: unroll S1: i=2
   plan: vectorize S1: j
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, int *out, const int *a, const int *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            int d = b[i * n + j], x = a[i * n + j], q = x + 1;
            if (d != 0) q = x / d;
            else d = x + 1;
            out[i * n + j] = q + x / d;
        }
}

int main(void) {
    int *out = ints(M * N, 3);
    kernel(M, N, out, ints(M * N, 99), ints(M * N, 3));
    SHOW(out, M * N);
}
