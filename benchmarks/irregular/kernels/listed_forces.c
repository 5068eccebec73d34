/* Forces between particles that a table of neighbours names. */
#include <math.h>

void kernel(int n, int each, float *force, const int *neighbour, const float *x, const float *y) {
    for (int i = 0; i < n; i++) {
        float fx = 0, fy = 0;
        for (int k = 0; k < each; k++) {
            int j = neighbour[i * each + k];
            float dx = x[i] - x[j], dy = y[i] - y[j], r2 = dx * dx + dy * dy + 0.01f;
            if (r2 < 0.25f) {
                float push = (0.5f - sqrtf(r2)) / r2;
                fx += push * dx;
                fy += push * dy;
            }
        }
        force[2 * i] = fx, force[2 * i + 1] = fy;
    }
}
