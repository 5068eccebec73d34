/* Matrices as arrays of rows; in the second call two rows are one. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, double **c, double **a, double **b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < p; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
    double **c = rows_of(M, N), **a = rows_of(M, P), **b = rows_of(P, N);
    kernel(M, N, P, c, a, b);
    c[20] = b[3];
    kernel(M, N, P, c, a, b);
    for (int i = 0; i < M; i++) SHOW(c[i], N);
}
