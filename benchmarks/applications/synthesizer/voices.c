#include <math.h>

#include "synthesizer.h"

void add_voice(struct voice *v, const float *table, float *mix) {
    unsigned phase = v->phase;
    for (int i = 0; i < BLOCK; i++) {
        int at = phase >> 21, age = v->age + i;
        float part = (int)(phase & 0x1fffff) / 2097152.0f, wave = table[at] + part * (table[at + 1] - table[at]);
        float level = age < v->attack ? (float)age / v->attack : v->decay / (float)(v->decay + age - v->attack);
        float driven = wave * v->drive * level;
        mix[i] += v->loudness * driven / (1 + fabsf(driven));
        phase += v->step;
    }
    v->phase = phase;
    v->age += BLOCK;
}
