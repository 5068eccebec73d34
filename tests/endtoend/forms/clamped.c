/* Clamped boundaries, by ?: and by if. */
#include "form.h"

KERNEL void kernel(int h, int w, float *out, const float *in) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int left = x > 0 ? x - 1 : 0, below = y + 1;
            if (below >= h) below = h - 1;
            out[y * w + x] = in[y * w + left] - in[below * w + x];
        }
}

int main(void) {
    float *out = floats(M * N);
    kernel(M, N, out, floats(M * N));
    SHOW(out, M * N);
}
