/* A flux whose subscripts the sign of the velocity chooses. */
#include <math.h>

void kernel(int h, int w, double *flux, const double *q, const double *velocity) {
    for (int y = 2; y < h - 1; y++)
        for (int x = 0; x < w; x++) {
            double v = velocity[y * w + x];
            int donor = v > 0 ? y - 1 : y, behind = v > 0 ? y - 2 : y + 1, ahead = v > 0 ? y : y - 1;
            double back = q[donor * w + x] - q[behind * w + x], front = q[ahead * w + x] - q[donor * w + x];
            double slope = back * front > 0 ? 2 * back * front / (back + front) : 0;
            flux[y * w + x] = v * (q[donor * w + x] + 0.5 * (1 - fabs(v)) * slope);
        }
}
