/* Variable-length array parameters of floats. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, float c[m][n], float a[m][p], float b[n][p]) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            c[i][j] = 0;
            for (int k = 0; k < p; k++) c[i][j] += a[i][k] * b[j][k];
        }
}

int main(void) {
    float *c = floats(M * N);
    kernel(M, N, P, (void *)c, (void *)floats(M * P), (void *)floats(P * N));
    SHOW(c, M * N);
}
