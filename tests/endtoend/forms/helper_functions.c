/* Small functions for the subscript, a value and the inner loop. */
#include "form.h"

static inline int at(int row, int column, int width) { return row * width + column; }
static double clip(double x) {
    if (x < -0.5) return -0.5;
    return x;
}
static double dot(int n, const double *x, const double *y) {
    double sum = 0;
    for (int k = 0; k < n; k++) sum += x[k] * y[k];
    return sum;
}
KERNEL void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) c[at(i, j, n)] = clip(dot(p, a + i * p, &b[j * p]));
}

int main(void) {
    double *c = doubles(M * N);
    kernel(M, N, P, c, doubles(M * P), doubles(N * P));
    SHOW(c, M * N);
}
