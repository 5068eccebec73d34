#include <math.h>

#include "synthesizer.h"

void apply_filter(struct filter *f, float *mix) {
    for (int i = 0; i < BLOCK; i++) {
        float in = mix[i], out = f->b0 * in + f->first;
        f->first = f->b1 * in - f->a1 * out + f->second;
        f->second = f->b2 * in - f->a2 * out;
        mix[i] = out;
    }
}

/* Returns the peak. */
float compress(float *mix, float threshold, float ratio) {
    float peak = 0;
    for (int i = 0; i < BLOCK; i++) {
        float size = fabsf(mix[i]);
        if (size > threshold) mix[i] *= (threshold + (size - threshold) / ratio) / size;
        if (size > peak) peak = size;
    }
    return peak;
}

void to_samples(const float *mix, short *samples) {
    for (int i = 0; i < BLOCK; i++) {
        float value = roundf(mix[i] * 32767);
        samples[i] = (short)(value > 32767 ? 32767 : value < -32768 ? -32768 : value);
    }
}
