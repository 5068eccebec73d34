/* Resamples an image through a radial distortion, with clamped coordinates. */
#include <math.h>

static int clamped(int value, int most) { return value < 0 ? 0 : value > most ? most : value; }

void kernel(int n, float *out, const float *in) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            float u = 2.0f * x / n - 1, v = 2.0f * y / n - 1, stretch = 1 + 0.2f * (u * u + v * v);
            float px = (u * stretch + 1) * n / 2, py = (v * stretch + 1) * n / 2, fx = floorf(px), fy = floorf(py);
            const float *corner = in + clamped((int)fy, n - 2) * n + clamped((int)fx, n - 2);
            float top = corner[0] + (px - fx) * (corner[1] - corner[0]);
            float bottom = corner[n] + (px - fx) * (corner[n + 1] - corner[n]);
            out[y * n + x] = top + (py - fy) * (bottom - top);
        }
}
