/* Sums by group: which row is written depends on the data. */
#include "form.h"

KERNEL void kernel(int m, int n, double *sums, const double *a, const int *group) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) sums[group[i] * n + j] += a[i * n + j];
}

int main(void) {
    double *sums = doubles(5 * N);
    kernel(M, N, sums, doubles(M * N), ints(M, 5));
    SHOW(sums, 5 * N);
}
