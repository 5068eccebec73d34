/* A small array that lives for one iteration. */
#include "form.h"

KERNEL void kernel(int m, int n, double *out, const double *weight, const double *point) {
    for (int i = 0; i < m; i++) {
        double sum[3] = {0, 0, 0};
        for (int j = 0; j < n; j++)
            for (int d = 0; d < 3; d++) sum[d] += weight[j * m + i] * point[j * 3 + d];
        out[i] = sum[0] * sum[1] - sum[2];
    }
}

int main(void) {
    double *out = doubles(M);
    kernel(M, N, out, doubles(M * N), doubles(3 * N));
    SHOW(out, M);
}
