/* A variable whose only assignment is under a mask keeps its value in the other lanes.
   plan: vectorize S1: j
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, int *out, const float *a) {
    for (int j = 0; j < n; j++) {
        float best = -9;
        int place;
        for (int i = 0; i < m; i++)
            if (a[i * n + j] > best) best = a[i * n + j], place = i;
        out[j] += place;
    }
}

int main(void) {
    int *out = ints(N, 3);
    kernel(M, N, out, floats(M * N));
    SHOW(out, N);
}
