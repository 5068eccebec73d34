#include <math.h>

#include "clustering.h"

/* Returns the inverse of the density of samples around one. */
float isolation(int count, const struct sample *samples, const struct sample *own) {
    float density = 0;
    for (int i = 0; i < count; i++) {
        float distance = 0;
        for (int f = 0; f < FEATURES; f++) distance += fabsf(samples[i].features[f] - own->features[f]);
        density += (samples[i].group == own->group ? 1 : 0.25f) / (1 + distance * distance);
    }
    return 1 / density;
}
