/* Row p changes in one copy of the jammed body, and the next copy must see that.
   plan: unroll S1: i=4
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, int p, double *a) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) a[i * n + j] += a[p * n + j];
}

int main(void) {
    double *a = doubles(M * N);
    kernel(M, N, 5, a);
    SHOW(a, M * N);
}
