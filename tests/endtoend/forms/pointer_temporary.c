/* A pointer to the current row. */
#include "form.h"

KERNEL void kernel(int m, int n, float *y, const float *a, const float *x) {
    for (int i = 0; i < m; i++) {
        const float *row = a + i * n;
        float sum = 0;
        for (int j = 0; j < n; j++) sum += row[j] * x[j];
        y[i] = sum;
    }
}

int main(void) {
    float *y = floats(M);
    kernel(M, N, y, floats(M * N), floats(N));
    SHOW(y, M);
}
