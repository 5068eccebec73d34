/* A parallel loop with clauses. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    int i, j, k;
    double sum;
#pragma omp parallel for private(j, k, sum) shared(a, b, c) schedule(static)
    for (i = 0; i < m; i++)
        for (j = 0; j < n; j++) {
            sum = 0;
            for (k = 0; k < p; k++) sum += a[i * p + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(void) {
    double *c = doubles(M * N);
    kernel(M, N, P, c, doubles(M * P), doubles(P * N));
    SHOW(c, M * N);
}
