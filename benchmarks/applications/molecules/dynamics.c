#include <math.h>

#include "molecules.h"

static float nearest_image(float gap, float box) { return gap > box / 2 ? gap - box : gap < -box / 2 ? gap + box : gap; }

double compute_forces(struct system *s) {
    double energy = 0;
    for (int i = 0; i < s->count; i++) {
        const struct atom *own = &s->atoms[i];
        float fx = 0, fy = 0, fz = 0, potential = 0;
        for (int k = 0; k < s->neighbour_count[i]; k++) {
            const struct atom *other = &s->atoms[s->neighbours[i * MOST_NEIGHBOURS + k]];
            float dx = nearest_image(own->x - other->x, s->box), dy = nearest_image(own->y - other->y, s->box);
            float dz = nearest_image(own->z - other->z, s->box), r2 = dx * dx + dy * dy + dz * dz;
            if (r2 > s->cutoff * s->cutoff) continue;
            float inverse = 1 / r2, sixth = inverse * inverse * inverse;
            float electric = own->charge * other->charge * sqrtf(inverse);
            float push = (24 * sixth * (2 * sixth - 1) + electric) * inverse;
            fx += push * dx, fy += push * dy, fz += push * dz;
            potential += 4 * sixth * (sixth - 1) + electric;
        }
        s->force[i][0] = fx, s->force[i][1] = fy, s->force[i][2] = fz;
        energy += potential / 2;
    }
    return energy;
}

void move(struct system *s, float dt) {
    for (int i = 0; i < s->count; i++) {
        float *place = (float *)&s->atoms[i];
        for (int axis = 0; axis < 3; axis++) {
            s->velocity[i][axis] += dt * s->force[i][axis];
            place[axis] += dt * s->velocity[i][axis];
            place[axis] -= s->box * floorf(place[axis] / s->box);
        }
    }
}
