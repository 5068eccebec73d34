/* Steps other than one. */
#include "form.h"

KERNEL void kernel(int h, int w, float *out, const float *in) {
    for (int x = 0; x < w - 1; x += 2)
        for (int y = 1; y < h; y += 3) out[y * w + x] = in[y * w + x] + in[(y - 1) * w + x + 1];
}

int main(void) {
    float *out = floats(M * N);
    kernel(M, N, out, floats(M * N));
    SHOW(out, M * N);
}
