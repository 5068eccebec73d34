/* The longest stable time step of a shallow-water model. */
#include <math.h>

void kernel(int n, double dx, double *step, const double *depth, const double *flow) {
    double least = *step;
    for (int i = 0; i < n; i++) {
        double local = dx / (fabs(flow[i] / (depth[i] + 0.1)) + sqrt(9.81 * depth[i]));
        if (local < least) least = local;
    }
    *step = least;
}
