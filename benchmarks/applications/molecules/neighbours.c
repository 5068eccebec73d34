#include <assert.h>
#include <math.h>

#include "molecules.h"

void list_neighbours(struct system *s, float skin) {
    float box = s->box, reach = (s->cutoff + skin) * (s->cutoff + skin);
    for (int i = 0; i < s->count; i++) {
        struct atom own = s->atoms[i];
        int *list = s->neighbours + i * MOST_NEIGHBOURS, found = 0;
        for (int j = 0; j < s->count; j++) {
            float dx = own.x - s->atoms[j].x, dy = own.y - s->atoms[j].y, dz = own.z - s->atoms[j].z;
            dx -= box * rintf(dx / box), dy -= box * rintf(dy / box), dz -= box * rintf(dz / box);
            if (dx * dx + dy * dy + dz * dz < reach && j != i) list[found++] = j;
        }
        assert(found <= MOST_NEIGHBOURS);
        s->neighbour_count[i] = found;
    }
}
