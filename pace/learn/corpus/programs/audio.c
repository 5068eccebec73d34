/* Mixes, filters and resamples sound, and finds its pitch by Fourier transforms. */
#include "inputs.h"

typedef struct { float b0, b1, a1, a2, z1, z2; } Section;
typedef struct { int channels, frames; float *samples; } Sound;
typedef struct { double pitch, level; int harmonics; } Voice;
static const double TURN = 6.283185307179586;

static void mix(Sound *sound, const Voice *voices, int count) {
    for (int v = 0; v < count; v++)
        for (int t = 0; t < sound->frames; t++) {
            double value = 0;
            for (int h = 1; h <= voices[v].harmonics; h++) value += sin(TURN * voices[v].pitch * h * t) / h;
            for (int c = 0; c < sound->channels; c++) sound->samples[t * sound->channels + c] += (float)(voices[v].level * value);
        }
}

static void filter(Section *sections, int count, float *samples, int frames, int stride) {
    for (int t = 0; t < frames; t++, samples += stride)
        for (Section *s = sections; s < sections + count; s++) {
            float in = *samples, out = s->b0 * in + s->z1;
            s->z1 = s->b1 * in - s->a1 * out + s->z2;
            s->z2 = s->b0 * in - s->a2 * out;
            *samples = out;
        }
}

static void equalize(Sound *sound, int order, int period) {
    for (int c = 0; c < sound->channels; c++) {
        Section sections[16];
        for (int s = 0; s < order / 2; s++) sections[s] = (Section){0.2f, 0.4f, -0.4f, 0.2f, 0, 0};
        for (int done = 0; done < sound->frames; done += period) {
            int frames = sound->frames - done < period ? sound->frames - done : period;
            filter(sections, order / 2, sound->samples + done * sound->channels + c, frames, sound->channels);
        }
    }
}

static int resample(const Sound *sound, float *out, double ratio, int taps) {
    int made = 0;
    for (double at = taps; at < sound->frames - taps; at += ratio) {
        double sum = 0;
        for (int k = (int)at - taps / 2; k <= (int)at + taps / 2; k++) sum += sound->samples[k * sound->channels] * exp(-(k - at) * (k - at));
        out[made++] = (float)sum;
    }
    return made;
}

static void fourier(double *re, double *im, int n) {
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        if (i < (j |= bit)) {
            double held = re[i];
            re[i] = re[j], re[j] = held;
        }
    }
    for (int half = 1; half < n; half <<= 1)
        for (int start = 0; start < n; start += 2 * half)
            for (int k = 0; k < half; k++) {
                int a = start + k, b = a + half;
                double c = cos(TURN * k / (2 * half)), s = -sin(TURN * k / (2 * half));
                double x = re[b] * c - im[b] * s, y = re[b] * s + im[b] * c;
                re[b] = re[a] - x, im[b] = im[a] - y, re[a] += x, im[a] += y;
            }
}

static int pitch(const float *samples, int count, int window) {
    double *re = allocate(3 * (size_t)window, sizeof *re), *im = re + window, *power = im + window;
    int best = 1;
    for (int start = 0; start + window <= count; start += window / 2) {
        for (int i = 0; i < window; i++) re[i] = samples[start + i] * (1 - cos(TURN * i / window)), im[i] = 0;
        fourier(re, im, window);
        for (int i = 0; i <= window / 2; i++) power[i] += re[i] * re[i] + im[i] * im[i];
    }
    for (int i = 2; i < window / 2; i++)
        if (power[i] > power[best]) best = i;
    free(re);
    return best;
}

static void to_integers(const float *in, int16_t *out, size_t count) {
    float peak = 1e-9f;
    for (size_t i = 0; i < count; i++) peak = fmaxf(peak, fabsf(in[i]));
    while (count--) *out++ = (int16_t)(*in++ * 32767 / peak);
}

int main(int argc, char **argv) {
    int frames = argument(argc, argv, 1, 44100);
    Sound sound = {2, frames, allocate(2 * (size_t)frames, sizeof(float))};
    Voice voices[] = {{0.01, 0.5, 5}, {0.0126, 0.3, 3}, {0.015, 0.2, 4}};
    float *slow = allocate((size_t)frames, sizeof *slow);
    mix(&sound, voices, 1 + (argument(argc, argv, 2, 2) + 3) % 3);
    equalize(&sound, argument(argc, argv, 3, 8), argument(argc, argv, 4, 256));
    int made = resample(&sound, slow, 2.75, argument(argc, argv, 5, 16));
    to_integers(sound.samples, allocate(2 * (size_t)frames, sizeof(int16_t)), 2 * (size_t)frames);
    printf("%d\n", pitch(slow, made, argument(argc, argv, 6, 1024)));
    return 0;
}
