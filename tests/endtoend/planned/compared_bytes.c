/* A comparison of bytes is made in narrow lanes, and its result is still an int.
   plan: vectorize S1: j
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, int *out, const unsigned char *a, const unsigned char *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) out[i * n + j] = (a[i * n + j] < b[j]) + out[i * n + j];
}

int main(void) {
    int *out = ints(M * N, 1000000);
    kernel(M, N, out, bytes(M * N), bytes(N));
    SHOW(out, M * N);
}
