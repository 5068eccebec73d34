/* A subscript that is computed once and used with offsets. */
#include "form.h"

KERNEL void kernel(int h, int w, float *out, const float *in) {
    for (int x = 1; x < w - 1; x++)
        for (int y = 1; y < h - 1; y++) {
            int at = y * w + x;
            out[at] = in[at - w] + in[at - 1] - 4 * in[at] + in[at + 1] + in[at + w];
        }
}

int main(void) {
    float *out = floats(M * N);
    kernel(M, N, out, floats(M * N));
    SHOW(out, M * N);
}
