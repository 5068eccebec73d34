/* The strength of edges, saturated to a byte. */
#include <stdlib.h>

void kernel(int h, int w, unsigned char *edge, const unsigned char *image) {
    for (int y = 1; y < h - 1; y++) {
        const unsigned char *above = image + (y - 1) * w, *row = image + y * w, *below = image + (y + 1) * w;
        for (int x = 1; x < w - 1; x++) {
            int gx = above[x + 1] + 2 * row[x + 1] + below[x + 1] - above[x - 1] - 2 * row[x - 1] - below[x - 1];
            int gy = below[x - 1] + 2 * below[x] + below[x + 1] - above[x - 1] - 2 * above[x] - above[x + 1];
            int strength = abs(gx) + abs(gy);
            edge[y * w + x] = strength > 255 ? 255 : strength;
        }
    }
}
