/* Solves van der Waals's equation for each pressure by Newton's method, in a `do` loop. */
#include <math.h>

void kernel(int n, double *volume, const double *pressure) {
    for (int i = 0; i < n; i++) {
        double p = 0.1 + pressure[i], v = 4 / p, change;
        do {
            double f = ((3 * p * v - p - 12) * v + 9) * v - 3, slope = (9 * p * v - 2 * p - 24) * v + 9;
            change = f / slope;
            v -= change;
        } while (fabs(change) > 1e-12 * v);
        volume[i] = v;
    }
}
