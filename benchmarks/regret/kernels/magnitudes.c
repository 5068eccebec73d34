/* The length of a two-dimensional field's vectors. */
#include <math.h>
void kernel(int h, int w, float *length, const float *u, const float *v) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) length[y * w + x] = sqrtf(u[y * w + x] * u[y * w + x] + v[y * w + x] * v[y * w + x]);
}
