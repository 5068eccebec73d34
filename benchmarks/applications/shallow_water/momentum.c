#include <math.h>

#include "water.h"

static const double gravity = 9.81, roughness = 0.002;

double stable_step(const struct basin *b) {
    double step = 1;
    for (int c = 0; c < b->side * b->side; c++) {
        double fastest = sqrt(gravity * b->depth[c]) + fabs(b->along[c]) + fabs(b->across[c]);
        if (fastest > 0 && 0.25 / fastest < step) step = 0.25 / fastest;
    }
    return step;
}

void accelerate(struct basin *b, double dt) {
    int n = b->side;
    for (int y = 3; y < n - 2; y++)
        for (int x = 3; x < n - 2; x++) {
            int c = y * n + x;
            double h = b->depth[c];
            if (h < 1e-3) {
                b->along[c] = b->across[c] = 0;
                continue;
            }
            double u = b->along[c] - gravity * dt * (h - b->depth[c - 1]);
            double v = b->across[c] - gravity * dt * (h - b->depth[c - n]);
            double drag = 1 + dt * roughness * sqrt(u * u + v * v) / h;
            b->along[c] = u / drag;
            b->across[c] = v / drag;
        }
}
