/* A layer that ends in ?: on the data. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, float *out, const float *in, const float *weight, const float *bias) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = bias[j];
            for (int k = 0; k < p; k++) sum += in[i * p + k] * weight[j * p + k];
            out[i * n + j] = sum > 0 ? sum : 0;
        }
}

int main(void) {
    float *out = floats(M * N);
    kernel(M, N, P, out, floats(M * P), floats(N * P), floats(N));
    SHOW(out, M * N);
}
