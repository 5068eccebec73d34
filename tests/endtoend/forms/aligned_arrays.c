/* Variables with an alignment of their own. */
#include "form.h"

static double field[M][64] __attribute__((aligned(64)));
static _Alignas(32) double sums[64];
KERNEL void kernel(int n) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < M; i++) sums[j] += field[i][j];
}

int main(void) {
    memcpy(field, doubles(M * 64), sizeof field);
    kernel(N);
    SHOW(sums, 64);
}
