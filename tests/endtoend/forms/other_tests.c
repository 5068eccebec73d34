/* Loops that end on != and on <=. */
#include "form.h"

KERNEL void kernel(int m, int n, double *out, const double *in) {
    for (int j = 0; j != n; ++j)
        for (int i = 1; i <= m; ++i) out[(i - 1) * n + j] += in[(i - 1) * n + j] * i;
}

int main(void) {
    double *out = doubles(M * N);
    kernel(M, N, out, doubles(M * N));
    SHOW(out, M * N);
}
