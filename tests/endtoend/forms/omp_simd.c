/* An inner loop that is marked for vectors. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, float *c, const float *a, const float *b) {
    for (int i = 0; i < m; i++)
        for (int k = 0; k < p; k++) {
#pragma omp simd
            for (int j = 0; j < n; j++) c[i * n + j] += a[i * p + k] * b[k * n + j];
        }
}

int main(void) {
    float *c = floats(M * N);
    kernel(M, N, P, c, floats(M * P), floats(P * N));
    SHOW(c, M * N);
}
