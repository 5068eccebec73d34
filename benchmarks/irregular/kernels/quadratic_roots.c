/* The smaller root of each quadratic equation that has one, without cancellation. */
#include <math.h>

void kernel(int n, double *root, const double *a, const double *b, const double *c) {
    for (int i = 0; i < n; i++) {
        double discriminant = b[i] * b[i] - 4 * a[i] * c[i];
        if (discriminant <= 0 || a[i] == 0) continue;
        double q = -0.5 * (b[i] + copysign(sqrt(discriminant), b[i]));
        root[i] = q / a[i] < c[i] / q ? q / a[i] : c[i] / q;
    }
}
