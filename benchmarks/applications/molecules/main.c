#include "../common.h"
#include "molecules.h"

int main(int argc, char **argv) {
    enum { SIDE = 14, COUNT = SIDE * SIDE * SIDE };
    static struct atom atoms[COUNT];
    static float velocity[COUNT][3], force[COUNT][3];
    static int counts[COUNT], neighbours[COUNT * (MOST_NEIGHBOURS + 1)];
    struct system s = {COUNT, SIDE * 1.1f, 2.5f, atoms, velocity, force, counts, neighbours};
    for (int i = 0; i < COUNT; i++) {
        atoms[i] = (struct atom){i % SIDE * 1.1f, i / SIDE % SIDE * 1.1f, i / SIDE / SIDE * 1.1f, i % 2 - 0.5f};
        for (int axis = 0; axis < 3; axis++) velocity[i][axis] = 3 * (uniform() - 0.5);
    }
    double energy = 0;
    for (int step = 0, steps = scaled(argc, argv, 300); step < steps; step++) {
        if (step % 20 == 0) list_neighbours(&s, 0.4f);
        energy = compute_forces(&s);
        move(&s, 0.004f);
    }
    printf("%a\n", energy);
    print_hash(atoms, sizeof atoms);
}
