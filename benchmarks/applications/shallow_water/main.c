#include "../common.h"
#include "water.h"

int main(int argc, char **argv) {
    int n = 300, steps = scaled(argc, argv, 800);
    double *fields = calloc(4 * (size_t)n * n, sizeof *fields);
    struct basin b = {n, fields, fields + n * n, fields + 2 * n * n, fields + 3 * n * n};
    for (int c = 0; c < n * n; c++) b.depth[c] = (c % n < n / 3 && c / n < n / 2 ? 3 : 1) + 0.01 * uniform();
    for (int step = 0; step < steps; step++) {
        double dt = stable_step(&b);
        accelerate(&b, dt);
        transport(&b, b.along, 1, dt);
        transport(&b, b.across, n, dt);
    }
    print_hash(fields, 3 * (size_t)n * n * sizeof *fields);
}
