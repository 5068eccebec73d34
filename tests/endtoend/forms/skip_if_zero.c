/* A continue that also keeps a division from trapping. */
#include "form.h"

KERNEL void kernel(int m, int n, int *share, const int *count) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            if (count[i * n + j] == 0) continue;
            share[i * n + j] /= count[i * n + j];
        }
}

int main(void) {
    int *share = ints(M * N, 1000);
    kernel(M, N, share, ints(M * N, 4));
    SHOW(share, M * N);
}
