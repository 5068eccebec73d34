/* Stands in for the system's clocks and usage figures, so that a test decides what each call seems to cost. */
#include <sys/resource.h>
#include <string.h>
#include <time.h>

static long long wall_ns = 1, away_ns, page_faults;
/* If it is set, each reading of the wall clock moves it on by what this returns. */
static long long (*tick)(void);

int clock_gettime(clockid_t clock, struct timespec *time) {
    long long now = __atomic_add_fetch(&wall_ns, tick && clock == CLOCK_MONOTONIC ? tick() : 0, __ATOMIC_RELAXED);
    now -= clock == CLOCK_MONOTONIC ? 0 : away_ns;
    time->tv_sec = now / 1000000000, time->tv_nsec = now % 1000000000;
    return 0;
}

int getrusage(int who, struct rusage *usage) {
    (void)who;
    memset(usage, 0, sizeof *usage);
    usage->ru_minflt = page_faults;
    return 0;
}
