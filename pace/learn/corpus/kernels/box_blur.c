/* The mean of each 3x3 block of a colour image, clamped at the edges. */
#include <stdint.h>
static int clamp(int v, int limit) { return v < 0 ? 0 : v >= limit ? limit - 1 : v; }

void kernel(int h, int w, uint8_t *out, const uint8_t *in) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            for (int c = 0; c < 3; c++) {
                int sum = 0;
                for (int dy = -1; dy <= 1; dy++)
                    for (int dx = -1; dx <= 1; dx++) sum += in[(clamp(y + dy, h) * w + clamp(x + dx, w)) * 3 + c];
                out[(y * w + x) * 3 + c] = (uint8_t)(sum / 9);
            }
}
