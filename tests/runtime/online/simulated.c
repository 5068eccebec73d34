/* Tunes a made-up cost through the public interface. Arguments: any number of SCENE SIZE CALLS.
   After each, it prints the values of the last call, and how many of the later half of the calls had others. */
#include <errno.h>
#include <math.h>
#include <pace_tune.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "../clock.h"

static const struct pace_parameter parameters[] = {
    PACE_THREADS("threads"), PACE_AMOUNT("rows", 1, 4096, 1), PACE_AMOUNT("columns", 1, 4096, 4096), PACE_CHOICE("way", 3)};
static struct pace_tuner tuner = PACE_TUNER("simulated", parameters);

static int dies_at_rename;

int rename(const char *from, const char *to) {
    extern int renameat(int, const char *, int, const char *);
    return dies_at_rename ? raise(SIGKILL) : renameat(-100, from, -100, to);
}

/* Best with a tenth of the size as rows, 256 columns and way 2. */
static double cost(const char *scene, const long long *value, long long size) {
    double rows = log2(10.0 * value[1] / size), columns = log2(value[2] / 256.0), threads = (double)value[0];
    double alone = (1 + 0.2 * fabs(rows) + 0.2 * fabs(columns)) * (value[3] == 2 ? 1 : 1.3);
    if (!strcmp(scene, "crowded"))
        return alone * (threads > 2 ? 2 : 1 / threads);
    if (!strcmp(scene, "saturated"))
        return alone * (threads > 1 ? 0.5 - 0.003 * threads : 1);
    return alone / threads;
}

int main(int argc, char **argv) {
    for (; argc > 3; argc -= 3, argv += 3) {
        const char *scene = argv[1];
        long long size = atoll(argv[2]), calls = atoll(argv[3]), last[4] = {0}, changes = 0;
        int is_disturbed = !strcmp(scene, "preempted") || !strcmp(scene, "faulting");
        dies_at_rename = !strcmp(scene, "killed");
        for (long long call = 0; call < calls; call++) {
            struct pace_trial trial;
            errno = EDOM;
            pace_begin(&tuner, &trial, size, is_disturbed ? 1 : 8);
            wall_ns += (long long)(4e5 * size * cost(scene, trial.value, size));
            if (is_disturbed && call % 2) {
                wall_ns += 2000000000;
                *(*scene == 'p' ? &away_ns : &page_faults) += *scene == 'p' ? 2000000000 : 2000000;
            }
            pace_end(&trial);
            if (errno != EDOM)
                return 1;
            changes += call > calls / 2 && memcmp(last, trial.value, sizeof last);
            memcpy(last, trial.value, sizeof last);
        }
        printf("%lld %lld %lld %lld %lld\n", last[0], last[1], last[2], last[3], changes);
    }
    return 0;
}
