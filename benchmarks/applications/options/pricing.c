#include <math.h>

#include "options.h"

double american_put(const struct option *o, int steps, double *values, double *prices) {
    double dt = o->years / steps, up = exp(o->volatility * sqrt(dt)), growth = exp(o->rate * dt);
    double chance = (growth - 1 / up) / (up - 1 / up);
    prices[0] = o->spot * pow(up, -steps);
    for (int j = 1; j <= steps; j++) prices[j] = prices[j - 1] * up * up;
    for (int j = 0; j <= steps; j++) values[j] = fmax(o->strike - prices[j], 0);
    for (int step = steps - 1; step >= 0; step--)
        for (int j = 0; j <= step; j++) {
            double held = (chance * values[j + 1] + (1 - chance) * values[j]) / growth;
            prices[j] *= up;
            if (held < 1e-30) held = 0;
            values[j] = o->strike - prices[j] > held ? o->strike - prices[j] : held;
        }
    return values[0];
}

/* The volatility rises as the price falls. A path that has crossed the barrier has the price 0. */
double barrier_call(const struct option *o, int paths, int steps, const float *normals, double *prices) {
    double dt = o->years / steps, root = sqrt(dt), payoff = 0;
    for (int path = 0; path < paths; path++) prices[path] = o->spot;
    for (int step = 0; step < steps; step++)
        for (int path = 0; path < paths; path++) {
            double price = prices[path];
            if (price == 0) continue;
            double volatility = o->volatility * sqrt(o->spot / price);
            price *= 1 + o->rate * dt + volatility * root * normals[step * paths + path];
            prices[path] = price < o->barrier ? 0 : price;
        }
    for (int path = 0; path < paths; path++)
        if (prices[path] > o->strike) payoff += prices[path] - o->strike;
    return exp(-o->rate * o->years) * payoff / paths;
}
