/* A running maximum under a condition on the data. */
#include "form.h"

KERNEL void kernel(int m, int n, double *peak, const double *a) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            if (a[i * n + j] > peak[j]) peak[j] = a[i * n + j];
}

int main(void) {
    double *peak = doubles(N);
    kernel(M, N, peak, doubles(M * N));
    SHOW(peak, N);
}
