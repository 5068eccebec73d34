/* This program tunes one parameter, whose best value is 40, and prints the value that its last call was given.

   It is linked with --wrap for the three functions below, so that every host has the same CPU and the same clock. */
#include <pace_tune.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long long nanoseconds;

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode)
{
    return strcmp(path, "/proc/cpuinfo") ? __real_fopen(path, mode) : NULL;
}

int __wrap_clock_gettime(int clock, struct pace_rt_time *time)
{
    time->seconds = nanoseconds / 1000000000, time->nanoseconds = nanoseconds % 1000000000;
    return 0;
}

int __wrap_getrusage(int who, struct pace_rt_usage *usage)
{
    memset(usage, 0, sizeof *usage);
    return 0;
}

static const struct pace_parameter parameters[] = {PACE_AMOUNT("block", 1, 1000, 640)};
static struct pace_tuner tuner = PACE_TUNER("blocks", parameters);

int main(int argc, char **argv)
{
    struct pace_trial trial;
    for (int calls = atoi(argv[1]); calls > 0; calls--) {
        pace_begin(&tuner, &trial, 1000, 1);
        nanoseconds += 1000000 * trial.value[0] / 40 + 1000000 * 40 / trial.value[0];
        pace_end(&trial);
    }
    printf("%lld\n", trial.value[0]);
}
