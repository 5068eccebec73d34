#include <math.h>

#include "options.h"

void solve_yields(int count, const struct bond *bonds, double *yields) {
    for (int i = 0; i < count; i++) {
        double yield = 0.03, change;
        int tries = 0;
        do {
            double factor = 1 / (1 + yield), discount = 1, value = 0, slope = 0;
            for (int period = 1; period <= bonds[i].periods; period++) {
                double paid = bonds[i].coupon + (period == bonds[i].periods ? 100 : 0);
                discount *= factor;
                value += paid * discount;
                slope += period * paid * discount;
            }
            change = (value - bonds[i].price) / (slope * factor);
            yield += change;
        } while (fabs(change) > 1e-12 && ++tries < 50);
        yields[i] = yield;
    }
}
