/* In the last iteration, and only there, the statement reads what it has just stored itself.
   plan: unroll S1: j=2
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, double *a, double *c) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double scaled = c[i * n + j] * 3;
            a[i * n + j] = scaled;
            c[i * n + j] = scaled + a[i * n + n - 1];
        }
}

int main(void) {
    double *c = doubles(M * N);
    kernel(M, N, doubles(M * N), c);
    SHOW(c, M * N);
}
