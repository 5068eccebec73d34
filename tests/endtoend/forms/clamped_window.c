/* A window that a helper clamps at both ends. */
#include "form.h"

static int clamp(int at, int end) { return at < 0 ? 0 : at >= end ? end - 1 : at; }
KERNEL void kernel(int h, int w, float *out, const float *in) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) out[y * w + x] = in[y * w + clamp(x - 2, w)] + in[clamp(y + 1, h) * w + x];
}

int main(void) {
    float *out = floats(M * N);
    kernel(M, N, out, floats(M * N));
    kernel(2, 1, out, floats(2));
    SHOW(out, M * N);
}
