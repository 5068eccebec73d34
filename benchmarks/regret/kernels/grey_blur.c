/* The mean of each 3x3 block of a grey image that has a border. */
#include <stdint.h>
void kernel(int h, int w, uint8_t *out, const uint8_t *in) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int sum = 0;
            for (int dy = 0; dy < 3; dy++)
                for (int dx = 0; dx < 3; dx++) sum += in[(y + dy) * (w + 2) + x + dx];
            out[y * w + x] = (uint8_t)(sum / 9);
        }
}
