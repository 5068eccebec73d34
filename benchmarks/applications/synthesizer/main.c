#include <string.h>

#include "../common.h"
#include "synthesizer.h"

int main(int argc, char **argv) {
    enum { VOICES = 24 };
    static float table[TABLE + 1], mix[BLOCK];
    static struct voice voices[VOICES];
    struct filter low_pass = {0.2f, 0.4f, 0.2f, -0.37f, 0.2f, 0, 0};
    int blocks = scaled(argc, argv, 40000);
    short *samples = malloc((size_t)blocks * BLOCK * sizeof *samples);
    float peak = 0;
    for (int i = 0; i <= TABLE; i++) table[i] = (float)(abs(i - TABLE / 2) * 4.0 / TABLE - 1 + 0.1 * uniform());
    for (int block = 0; block < blocks; block++) {
        memset(mix, 0, sizeof mix);
        for (int v = 0; v < VOICES; v++) {
            if (!block || uniform() < 0.01)
                voices[v] = (struct voice){0, (unsigned)(1e7 + 9e7 * uniform()), 0, 2000, 9000, 0.2f, 1 + v % 4};
            add_voice(&voices[v], table, mix);
        }
        apply_filter(&low_pass, mix);
        peak += compress(mix, 0.3f, 4);
        to_samples(mix, samples + (size_t)block * BLOCK);
    }
    printf("%a\n", peak);
    print_hash(samples, (size_t)blocks * BLOCK * sizeof *samples);
}
