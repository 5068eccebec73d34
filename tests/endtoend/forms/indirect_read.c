/* A subscript that comes from memory. */
#include "form.h"

KERNEL void kernel(int m, int n, double *out, const double *table, const int *pick) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) out[i * n + j] += table[pick[i] * n + j];
}

int main(void) {
    double *out = doubles(M * N);
    kernel(M, N, out, doubles(P * N), ints(M, P));
    SHOW(out, M * N);
}
