/* The sum of absolute differences in each row of two images. */
#include <stdint.h>
#include <stdlib.h>
void kernel(int h, int w, int *sums, const uint8_t *a, const uint8_t *b) {
    for (int y = 0; y < h; y++) {
        int sum = 0;
        for (int x = 0; x < w; x++) sum += abs(a[y * w + x] - b[y * w + x]);
        sums[y] = sum;
    }
}
