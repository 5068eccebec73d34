#include "../common.h"
#include "clustering.h"

int main(int argc, char **argv) {
    enum { COUNT = 20000, GROUPS = 48 };
    static struct sample samples[COUNT];
    static float centres[GROUPS][FEATURES], scores[COUNT];
    for (int i = 0; i < COUNT; i++)
        for (int f = 0; f < FEATURES; f++) samples[i].features[f] = (float)(uniform() + i * (f + 3) % 7 * 0.3);
    for (int g = 0; g < GROUPS; g++)
        for (int f = 0; f < FEATURES; f++) centres[g][f] = samples[g].features[f];
    int rounds = scaled(argc, argv, 80), changes = 0;
    for (int round = 0; round < rounds; round++) {
        changes += assign(COUNT, samples, GROUPS, centres);
        move_centres(COUNT, samples, GROUPS, centres);
    }
    for (int i = 0; i < COUNT && i < 30 * rounds; i++) scores[i] = isolation(COUNT, samples, &samples[i]);
    printf("%d\n", changes);
    print_hash(scores, sizeof scores);
}
