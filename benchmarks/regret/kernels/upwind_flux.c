/* Fluxes between rows, with a minmod limiter on the upwind side. */
#include <math.h>
static double minmod(double a, double b) { return a * b <= 0 ? 0 : fabs(a) < fabs(b) ? a : b; }

void kernel(int h, int w, double *flux, const double *u, const double *speed, const double *step) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            const double *at = u + (y + 2) * w + x;
            double below = at[-w] - at[-2 * w], middle = at[0] - at[-w], above = at[w] - at[0], v = speed[y * w + x];
            flux[y * w + x] =
                v * (v > 0 ? at[-w] + minmod(below, middle) * (step[y] - v) : at[0] - minmod(middle, above) * (step[y] + v));
        }
}
