/* A counter and a temporary are read after the nest. */
#include "form.h"

KERNEL double kernel(int m, int n, double *a, const double *b) {
    int i = -1, j = -1;
    double last = 0;
    for (j = 0; j < n; j++)
        for (i = 0; i < m; i++) {
            last = a[i * n + j] * b[j];
            a[i * n + j] = last;
        }
    return last + i * 1000 + j;
}

int main(void) {
    double *a = doubles(M * N), *b = doubles(N);
    printf("%a\n", kernel(M, N, a, b));
    printf("%a\n", kernel(0, N, a, b));
    SHOW(a, M * N);
}
