/* Loops that are written with while. */
#include "form.h"

KERNEL void kernel(int m, int n, double *sums, const double *a) {
    int j = 0;
    while (j < n) {
        int i = 0;
        while (i < m) {
            sums[j] += a[i * n + j];
            i++;
        }
        j += 1;
    }
}

int main(void) {
    double *sums = doubles(N);
    kernel(M, N, sums, doubles(M * N));
    SHOW(sums, N);
}
