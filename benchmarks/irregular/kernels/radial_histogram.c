/* Counts points by their distance from the origin, within a range. */
#include <math.h>

void kernel(int n, int bins, int *count, const float *x, const float *y) {
    for (int i = 0; i < n; i++) {
        float r = sqrtf(x[i] * x[i] + y[i] * y[i]);
        if (r < 1) count[(int)(r * (bins - 1))]++;
    }
}
