/* The record of what each parallel region costs. costs.c writes it, and speeds.c predicts from it. */
#include "share.h"

#include "../include/pace_store.h"

enum { REGIONS = 256, CLASSES = 10 };
/* A job keeps its cores for at least the first time. A cost is trusted for so many times as long as it was observed. */
enum { TURN = 20 * MILLISECOND, TRUST = 30 };
/* A region has had its trial on a core for each thread after so many timed runs. */
enum { TRIALS = 2 };

/* This is a mean in which later values count for more. */
struct mean {
    float sum, count;
};

struct region {
    const void *code;
    uint64_t key;
    int64_t seen;
    int team, may_resize, skips, timed_calls;
    /* `recent` counts its calls, and fades. */
    float recent;
    /* The gap is the serial time after it, if that is short. */
    struct mean period, gap;
    /* So many timed runs have started with a core for each thread. */
    int trials;
    /* A long serial phase last followed it after `burst` calls, and `calls` have been made since. The thread spends
       `work` of that phase on a core. `cycle` is the time from the end of one phase to that of the next. */
    struct phases {
        int64_t burst, calls, ended;
        int is_regular;
        struct mean length, work, cycle;
    } phases;
    /* The class of a number of cores is its magnitude. `usual` is the time of the region and its gap. `crowded` is the time
       on one core, as estimated from all runs in which threads had to share cores. */
    struct cost {
        struct mean time, first;
        float usual;
        int cores;
        /* It was last timed at `seen`, and the job has spent about `observed` on so many cores by then. */
        int64_t seen, observed;
    } costs[CLASSES], crowded;
};

extern struct region regions[REGIONS], *current_region;
extern int has_new_calls;

static inline float value_of(struct mean mean)
{
    return mean.count > 0 ? mean.sum / mean.count : 0;
}

/* A time that is old beside the period for which it was observed may have been bad luck, so those cores are tried again. */
static inline int is_trusted(const struct region *region, const struct cost *cost)
{
    return region->seen - cost->seen < TRUST * cost->observed;
}
