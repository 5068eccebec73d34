/* Temporaries that are declared at the top of the function. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, double *d, const double *x, const double *y) {
    int i, j, k;
    double diff, sum;
    for (i = 0; i < m; i++)
        for (j = 0; j < n; j++) {
            sum = 0.0;
            for (k = 0; k < p; k++) {
                diff = x[i * p + k] - y[j * p + k];
                sum += diff * diff;
            }
            d[i * n + j] = sum;
        }
}

int main(void) {
    double *d = doubles(M * N);
    kernel(M, N, P, d, doubles(M * P), doubles(N * P));
    SHOW(d, M * N);
}
