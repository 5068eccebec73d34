#include "../common.h"
#include "options.h"

int main(int argc, char **argv) {
    enum { TREE = 1000, PATHS = 4096, STEPS = 100, BONDS = 2000 };
    static float normals[PATHS * STEPS];
    static double values[TREE + 1], prices[PATHS], yields[BONDS];
    static struct bond bonds[BONDS];
    for (int i = 0; i < PATHS * STEPS; i++) normals[i] = (float)(2 * (uniform() + uniform() + uniform() - 1.5));
    double total = 0;
    for (int trade = 0, trades = scaled(argc, argv, 300); trade < trades; trade++) {
        struct option o = {100, 80 + 40 * uniform(), 0.03, 0.1 + 0.3 * uniform(), 0.5 + uniform(), 70 + 20 * uniform()};
        total += american_put(&o, TREE, values, prices) + barrier_call(&o, PATHS, STEPS, normals, prices);
        for (int i = 0; i < BONDS; i++) bonds[i] = (struct bond){85 + 30 * uniform(), 1 + 3 * uniform(), 20 + i / 50};
        solve_yields(BONDS, bonds, yields);
    }
    printf("%a\n", total);
    print_hash(yields, sizeof yields);
}
