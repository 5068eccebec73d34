/* The brightest pixel of each square window. */
#include <stdint.h>

void kernel(int n, int size, uint8_t out[n][n], uint8_t in[n + size - 1][n + size - 1]) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            uint8_t brightest = 0;
            for (int v = 0; v < size; v++)
                for (int u = 0; u < size; u++)
                    if (in[y + v][x + u] > brightest) brightest = in[y + v][x + u];
            out[y][x] = brightest;
        }
}
