/* Adds noise from a linear congruential generator to compressed samples. */
#include <math.h>

void kernel(int n, int seed, float *out, const float *in) {
    unsigned state = seed;
    for (int i = 0; i < n; i++) {
        state = state * 1664525u + 1013904223u;
        float x = in[i] + ((int)(state >> 16) - 32768) * 1e-7f;
        out[i] = fabsf(x) < 0.5f ? x : x / (0.75f + x * x);
    }
}
