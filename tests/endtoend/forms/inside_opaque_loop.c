/* The outer loop runs until convergence and prints, so only the nest inside it can be modelled. */
#include "form.h"

KERNEL void kernel(int m, int n, double *a) {
    while (a[0] > 1e-3) {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < m; i++) a[i * n + j] *= 0.3;
        printf("%a\n", a[0]);
    }
}

int main(void) {
    double *a = doubles(M * N);
    a[0] = 1;
    kernel(M, N, a);
    SHOW(a, M * N);
}
