/* Only the last thread meets a negative number.
   plan: parallel S1: i
 */
#include "../forms/form.h"
#include <errno.h>
#include <math.h>

KERNEL void kernel(int m, int n, double *a) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) a[i * n + j] = sqrt(a[i * n + j] + 1);
}

int main(void) {
    double *a = doubles(M * N);
    for (int run = 0; run < 3; run++) {
        a[M * N - 1] = run == 1 ? -3 : 3;
        errno = 0;
        kernel(M, N, a);
        printf("%d\n", errno == EDOM);
    }
}
