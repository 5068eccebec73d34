/* Rounds and clips samples to 16 bits. */
#include <math.h>

void kernel(int n, float gain, short *out, const float *in) {
    for (int i = 0; i < n; i++) out[i] = (short)fminf(fmaxf(roundf(gain * in[i]), -32768.0f), 32767.0f);
}
