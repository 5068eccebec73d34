/* Adds the potential of one charge to a row of a grid, along which the distance is a running sum. */
#include <math.h>

void kernel(int n, float dx, float spacing, float *row) {
    for (int i = 0; i < n; i++, dx += spacing) {
        float r2 = dx * dx + 0.25f;
        if (r2 >= 4) continue;
        float fade = 1 - r2 / 4;
        row[i] += fade * fade / sqrtf(r2);
    }
}
