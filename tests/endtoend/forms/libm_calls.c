/* Calls of the math library, one of which sets errno in the second run. */
#include <errno.h>
#include <math.h>
#include "form.h"

KERNEL void kernel(int m, int n, double floor_, double *out, const double *a) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) out[i * n + j] = fmax(sqrt(fabs(a[i * n + j]) - floor_), 0.1);
}

int main(void) {
    double *out = doubles(M * N), *a = doubles(M * N);
    for (int run = 0; run < 2; run++) {
        errno = 0;
        kernel(M, N, 0.25 * run, out, a);
        printf("%d\n", errno == EDOM);
        SHOW(out, M * N);
    }
}
