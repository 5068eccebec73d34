/* An ordered sum whose terms have a square root and a division. */
#include <math.h>

void kernel(int n, float *energy, const float *x, const float *y, const float *z, const float *charge) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        float r = sqrtf(x[i] * x[i] + y[i] * y[i] + z[i] * z[i]) + 0.1f, screen = r / (1 + r * (0.5f + r));
        sum += charge[i] * screen / r;
    }
    *energy = sum;
}
