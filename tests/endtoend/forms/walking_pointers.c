/* Pointers that walk, one of them through the whole nest. */
#include "form.h"

KERNEL void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            const double *left = a + i * p, *right = b + j;
            double sum = 0;
            for (int k = 0; k < p; k++) {
                sum += *left++ * *right;
                right += n;
            }
            *c++ = sum;
        }
}

int main(void) {
    double *c = doubles(M * N);
    kernel(M, N, P, c, doubles(M * P), doubles(P * N));
    SHOW(c, M * N);
}
