/* Stores of bytes, which could change the bounds in the struct. */
#include "form.h"

struct image { int width, height, stride; unsigned char *pixels; };
KERNEL void kernel(struct image *out, struct image in) {
    for (int x = 0; x < out->width; x++)
        for (int y = 0; y < out->height; y++) out->pixels[y * out->stride + x] = 255 - in.pixels[y * in.stride + x];
}

int main(void) {
    struct image out = {N, M, 64, bytes(M * 64)}, in = {N, M, N, bytes(M * N)};
    kernel(&out, in);
    SHOW(out.pixels, M * 64);
}
