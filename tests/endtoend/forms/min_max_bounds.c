/* A band, with min and max in its bounds. */
#include "form.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
KERNEL void kernel(int n, int band, double *y, const double *a, const double *x) {
    for (int j = 0; j < n; j++)
        for (int i = MAX(0, j - band); i < MIN(n, j + band + 1); i++) y[j] += a[i * n + j] * x[i];
}

int main(void) {
    double *y = doubles(N);
    kernel(N, 11, y, doubles(N * N), doubles(N));
    SHOW(y, N);
}
