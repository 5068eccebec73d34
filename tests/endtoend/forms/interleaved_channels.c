/* Red, green and blue side by side. */
#include "form.h"

KERNEL void kernel(int h, int w, unsigned char *gray, const unsigned char *rgb) {
    for (int x = 0; x < w; x++)
        for (int y = 0; y < h; y++)
            gray[y * w + x] =
                (77 * rgb[3 * (y * w + x)] + 150 * rgb[3 * (y * w + x) + 1] + 29 * rgb[3 * (y * w + x) + 2]) >> 8;
}

int main(void) {
    unsigned char *gray = bytes(M * N);
    kernel(M, N, gray, bytes(3 * M * N));
    SHOW(gray, M * N);
}
