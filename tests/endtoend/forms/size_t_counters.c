/* Counters of type size_t that are declared before the loops, over integer data. */
#include "form.h"

KERNEL void kernel(size_t rows, size_t cols, long *total, const int *a) {
    size_t i, j;
    for (j = 0; j < cols; ++j)
        for (i = 0; i < rows; ++i) total[j] += a[i * cols + j];
}

int main(void) {
    long total[N] = {0};
    kernel(M, N, total, ints(M * N, 1000));
    SHOW(total, N);
}
