/* Collapsed loops with a reduction, of integers so that its order does not show. */
#include "form.h"

KERNEL long kernel(int m, int n, const int *a) {
    long total = 0;
#pragma omp parallel for collapse(2) reduction(+ : total)
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) total += a[i * n + j];
    return total;
}

int main(void) {
    printf("%ld\n", kernel(M, N, ints(M * N, 1000)));
}
