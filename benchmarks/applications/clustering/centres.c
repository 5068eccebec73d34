#include <float.h>
#include <string.h>

#include "clustering.h"

static float squared_distance(const float *one, const float *other) {
    float sum = 0;
    for (int f = 0; f < FEATURES; f++) sum += (one[f] - other[f]) * (one[f] - other[f]);
    return sum;
}

int assign(int count, struct sample *samples, int groups, float (*centres)[FEATURES]) {
    int changes = 0;
    for (int i = 0; i < count; i++) {
        float least = FLT_MAX;
        int nearest = 0;
        for (int g = 0; g < groups; g++) {
            float distance = squared_distance(samples[i].features, centres[g]);
            if (distance < least) least = distance, nearest = g;
        }
        changes += samples[i].group != nearest;
        samples[i].group = nearest;
    }
    return changes;
}

void move_centres(int count, const struct sample *samples, int groups, float (*centres)[FEATURES]) {
    int members[groups];
    memset(members, 0, sizeof members);
    memset(centres, 0, groups * sizeof *centres);
    for (int i = 0; i < count; i++) {
        members[samples[i].group]++;
        for (int f = 0; f < FEATURES; f++) centres[samples[i].group][f] += samples[i].features[f];
    }
    for (int g = 0; g < groups; g++)
        for (int f = 0; f < FEATURES; f++) centres[g][f] /= members[g] ? members[g] : 1;
}
