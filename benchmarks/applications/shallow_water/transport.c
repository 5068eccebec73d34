#include <math.h>

#include "water.h"

static double limited_slope(double behind, double ahead) {
    return behind * ahead > 0 ? 2 * behind * ahead / (behind + ahead) : 0;
}

void transport(struct basin *b, const double *velocity, int stride, double dt) {
    int n = b->side;
    double *depth = b->depth, *flux = b->flux;
    for (int y = 2; y < n - 1; y++)
        for (int x = 2; x < n - 1; x++) {
            int c = y * n + x, donor, behind, ahead;
            if (velocity[c] > 0) donor = c - stride, behind = c - 2 * stride, ahead = c;
            else donor = c, behind = c + stride, ahead = c - stride;
            double slope = limited_slope(depth[donor] - depth[behind], depth[ahead] - depth[donor]);
            flux[c] = velocity[c] * (depth[donor] + 0.5 * (1 - fabs(velocity[c]) * dt) * slope);
        }
    for (int y = 2; y < n - 2; y++)
        for (int x = 2; x < n - 2; x++) {
            int c = y * n + x;
            double left = depth[c] - dt * (flux[c + stride] - flux[c]);
            depth[c] = left > 0 ? left : 0;
        }
}
