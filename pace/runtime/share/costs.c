/* This file learns what each parallel region costs on each number of cores, and how much serial time follows it.

   The thread that runs the regions writes these records, and the monitor reads them without a lock. A stale number only
   makes a worse guess. The history is kept in the online tuner's store, and judged by its detector of drifts. */
#include "share.h"

#include "../include/pace_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REGIONS = 256, CLASSES = 10, HISTORIES = 256, WHOLE_RUN = 1 };
/* In nanoseconds: a region is timed about once in the first time, which keeps the cost below 0.5%. A serial phase is
   long from the second on. A cost is the usual one once it has been seen for the third. */
enum { TIMING = MILLISECOND / 2, LONG_GAP = 2 * MILLISECOND, SETTLING = 300 * MILLISECOND };
/* Two threads on one core lose about so many nanoseconds in each region, by waking each other. */
enum { HANDOVER = 2000 };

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
    /* This is its time while the job had no core to itself. */
    struct mean shared_time;
    /* A long serial phase last followed it after `burst` calls, and `calls` have been made since. The thread spends
       `work` of that phase on a core. `cycle` is the time from the end of one phase to that of the next. */
    struct phases {
        int64_t burst, calls, ended;
        int is_regular;
        struct mean length, work, cycle;
    } phases;
    /* The class of a number of cores is its magnitude. `usual` is the time of the region and its gap. */
    struct cost {
        struct mean time, first;
        float usual;
        int cores;
        int64_t seen;
    } costs[CLASSES];
};

static struct region regions[REGIONS], *current_region;
static int region_count, has_new_calls;
static struct pace_rt_store history;
static int has_history;
static char history_path[pace_rt_path_bytes];

/* The gap after this visit is being timed. */
static struct {
    struct region *region;
    struct cost *cost;
    int64_t start, end;
} last;

/* This region ended last, at this time. The CPU time is there if a long phase was expected. */
static struct {
    struct phases *phases;
    int64_t time, cpu;
} ended;

/* These are sums over all calls, as estimated from the timed ones. */
static struct totals {
    double time, usual, thread_time, idle;
} totals;

static void note(struct mean *mean, double value, float memory)
{
    mean->sum = memory * mean->sum + (float)value;
    mean->count = memory * mean->count + 1;
}

static float value_of(struct mean mean)
{
    return mean.count > 0 ? mean.sum / mean.count : 0;
}

/* A region's key is its offset in its file, which is the same in every run. */
static struct region *region_of(const void *code)
{
    size_t at = (uintptr_t)code * 0x9e3779b1 >> 12 & (REGIONS - 1);
    Dl_info place;
    for (; regions[at].code; at = (at + 1) % REGIONS)
        if (regions[at].code == code)
            return &regions[at];
    if (region_count >= REGIONS * 3 / 4 && code != regions)
        return region_of(regions);
    region_count++;
    regions[at].key = (uintptr_t)code - (dladdr(code, &place) ? (uintptr_t)place.dli_fbase : 0);
    regions[at].code = code;
    return &regions[at];
}

static uint64_t key_of(const struct region *region, const struct cost *cost)
{
    return (region->key * CLASSES + (uint64_t)(cost - region->costs)) << 16 | (uint64_t)region->team << 1;
}

static const struct pace_rt_class *remembered(uint64_t key)
{
    for (int at = 0; __atomic_load_n(&has_history, __ATOMIC_ACQUIRE) && at < pace_rt_classes; at++)
        if (history.classes[at].key == key)
            return &history.classes[at];
    return NULL;
}

static void end_gap(int64_t now)
{
    struct region *region = last.region;
    struct cost *cost = last.cost;
    double period = (double)(now - last.start), calls = region->timed_calls;
    if (now - last.end < LONG_GAP)
        note(&region->gap, (double)(now - last.end), 0.8f);
    note(&region->period, period, 0.9f);
    if (cost && !cost->usual) {
        const struct pace_rt_class *known = remembered(key_of(region, cost));
        note(&cost->first, period, 1);
        int is_settled = cost->first.count >= 3 && cost->first.sum * calls > SETTLING;
        cost->usual = known ? (float)known->cost : is_settled ? value_of(cost->first) : 0;
    }
    if (cost && cost->usual) {
        totals.time += calls * period;
        totals.usual += calls * cost->usual;
        /* A cost that stays becomes the usual one within some ten seconds. */
        double share = calls * cost->usual / (10000.0 * MILLISECOND);
        cost->usual += (float)((share < 0.1 ? share : 0.1) * (period - cost->usual));
    }
}

void forget_gap(void)
{
    last.region = NULL;
}

/* A gap that is much shorter than the usual phase is only the loss of a time slice. */
void end_phase(void)
{
    struct phases *phases = ended.phases;
    int64_t now = phases ? nanoseconds(CLOCK_MONOTONIC) : 0, length = now - ended.time;
    ended.phases = NULL;
    if (!phases || length < LONG_GAP || (!ended.cpu && (float)length < value_of(phases->length) / 4))
        return;
    if (ended.cpu)
        note(&phases->work, (double)(nanoseconds(CLOCK_THREAD_CPUTIME_ID) - ended.cpu), 0.7f);
    phases->is_regular = phases->calls == phases->burst;
    if (phases->is_regular)
        note(&phases->cycle, (double)(now - phases->ended), 0.7f);
    note(&phases->length, (double)length, 0.7f);
    phases->burst = phases->calls;
    phases->calls = 0;
    phases->ended = now;
}

int64_t expect_phase(const struct visit *visit, int *will_sleep)
{
    struct phases *phases = ended.phases = &visit->region->phases;
    int is_due = ++phases->calls == phases->burst && phases->is_regular;
    ended.time = nanoseconds(CLOCK_MONOTONIC);
    ended.cpu = is_due ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0;
    *will_sleep = phases->work.count > 0 && value_of(phases->work) < value_of(phases->length) / 8;
    return is_due ? phases->ended + (int64_t)value_of(phases->cycle) : 0;
}

void expect_region(struct visit *visit, const void *code, enum resizing may_resize)
{
    struct region *region = visit->region = current_region = region_of(code);
    region->recent++;
    has_new_calls = 1;
    region->team = visit->team;
    region->may_resize = may_resize == ANY_SIZE;
}

void begin_visit(struct visit *visit, int cores)
{
    static uint32_t random = 1;
    struct region *region = visit->region;
    visit->is_timed = region->skips-- <= 0;
    if (!visit->is_timed && !last.region)
        return;
    visit->start = nanoseconds(CLOCK_MONOTONIC);
    if (last.region)
        end_gap(visit->start);
    last.region = NULL;
    if (visit->is_timed) {
        /* The calls between two timed ones vary in number, or a cycle in the program could hide some of its phases. */
        int calls = region->period.count > 3 ? (int)(TIMING / (value_of(region->period) + 100)) : 0;
        region->timed_calls = calls + 1;
        region->skips = calls ? (int)(((random = random * 1664525 + 1013904223) >> 8) % (uint32_t)(2 * calls + 1)) : 0;
        last.cost = cores ? &region->costs[pace_rt_magnitude(cores - 1)] : NULL;
    }
}

void end_visit(struct visit *visit, int cores)
{
    struct region *region = visit->region;
    if (!visit->is_timed)
        return;
    last.region = region;
    last.start = visit->start;
    last.end = nanoseconds(CLOCK_MONOTONIC);
    last.cost = cores && last.cost == &region->costs[pace_rt_magnitude(cores - 1)] ? last.cost : NULL;
    if (last.cost) {
        /* One run in which a thread lost its core for a time slice must not outweigh many. */
        float time = (float)(last.end - last.start), most = last.cost->time.count > 3 ? 2 * value_of(last.cost->time) : time;
        note(&last.cost->time, time < most ? time : most, 0.95f);
        last.cost->cores = cores;
        last.cost->seen = region->seen = last.end;
    } else
        note(&region->shared_time, (double)(last.end - last.start), 0.9f);
    totals.thread_time += (double)region->timed_calls * (double)(visit->members * visit->busiest);
    totals.idle += (double)region->timed_calls * (double)(visit->members * visit->busiest - visit->busy);
}

/* A team that keeps its size runs in rounds on fewer cores. */
static float useful_cores(const struct region *region, int cores)
{
    cores = cores < region->team ? cores : region->team;
    return region->may_resize ? (float)cores : (float)region->team / (float)((region->team + cores - 1) / cores);
}

static float handovers(const struct region *region, int cores)
{
    return region->may_resize || cores >= region->team ? 0 : HANDOVER * (float)region->team / (float)cores;
}

/* A time that has not been seen for long is taken to have improved, so that the policy tries those cores again. */
static float hoped(const struct region *region, const struct cost *cost)
{
    float seconds = (float)(region->seen - cost->seen) * 1e-9f;
    return value_of(cost->time) * (seconds < 6 ? 1 - 0.05f * seconds : 0.7f);
}

/* Predicts a region's time by Amdahl's law: between the nearest counts that have been seen, or else from one of them. */
static float predicted(const struct region *region, int cores)
{
    const struct cost *below = NULL, *above = NULL;
    for (const struct cost *cost = region->costs; cost < region->costs + CLASSES; cost++)
        if (cost->cores && cost->cores <= cores)
            below = cost;
        else if (cost->cores && !above)
            above = cost;
    float inverse = 1 / useful_cores(region, cores);
    if (below && above) {
        float first = 1 / useful_cores(region, below->cores), second = 1 / useful_cores(region, above->cores);
        float share = first > second ? (first - inverse) / (first - second) : 0;
        return (1 - share) * hoped(region, below) + share * hoped(region, above);
    }
    /* A profile may say at how many threads the efficiency falls to a half. */
    float serial = 1 / (float)(settings.useful_threads ? settings.useful_threads : 32);
    const struct cost *seen = below ? below : above;
    float time = seen ? hoped(region, seen) : value_of(region->shared_time);
    int seen_cores = seen ? seen->cores : 1;
    float work = time > 2 * handovers(region, seen_cores) ? time - handovers(region, seen_cores) : time / 2;
    return work * (serial + (1 - serial) * inverse) / (serial + (1 - serial) / useful_cores(region, seen_cores)) + handovers(region, cores);
}

void describe(struct request *request)
{
    static int64_t faded;
    float times[COUNTS] = {0};
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    /* Calls fade only as others are made, so a job that waits keeps its description. */
    int fades = now - faded > 20 * MILLISECOND && __atomic_exchange_n(&has_new_calls, 0, __ATOMIC_RELAXED), team = 0;
    faded = fades ? now : faded;
    request->grain = 0;
    for (struct region *region = regions; region < regions + REGIONS; region++) {
        if (region->recent < 1e-3f)
            continue;
        float gap = value_of(region->gap), grain = predicted(region, 1);
        request->grain = grain > request->grain ? grain : request->grain;
        team = region->team > team ? region->team : team;
        for (int at = 0; at < COUNTS; at++)
            times[at] += region->recent * (predicted(region, counts[at]) + gap);
        region->recent *= fades ? 0.9f : 1;
    }
    request->team = team ? team : 1;
    /* A job's work is the least core time that it needs. On one core, its threads may lose much to each other. */
    float work = times[0];
    int best = 0;
    for (int at = 1; at < COUNTS; at++)
        if ((float)counts[at] * times[at] < work)
            work = (float)counts[best = at] * times[at];
    for (int at = 0; at < COUNTS; at++)
        request->speeds[at] = times[at] > 0 ? work / times[at] : (float)counts[at] / (1 + (float)(counts[at] - 1) / 32);
    /* A team that wastes time on too few cores had better wait for its turn at enough. */
    for (int at = 0; at < best; at++)
        request->speeds[at] *= request->speeds[at] * request->speeds[at] / (float)(counts[at] * counts[at]);
    /* On one core a job loses nothing to noise, so more cores must win clearly. */
    for (int at = 1; at < COUNTS; at++)
        request->speeds[at] *= 0.97f;
    /* Without a history, a job is expected to need as long again as it has had. */
    const struct pace_rt_class *whole = remembered(WHOLE_RUN);
    double used = (double)nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    request->has_history = whole && whole->cost > used;
    request->remaining = 0.1f + (float)((request->has_history ? whole->cost - used : used) / 1e9);
}

int judge_window(int64_t *longest_period)
{
    static struct totals before;
    static int strikes, uneven_windows, symptoms;
    struct totals now = totals;
    if (now.thread_time - before.thread_time > 20 * MILLISECOND) {
        int is_uneven = now.idle - before.idle > 0.25 * (now.thread_time - before.thread_time);
        uneven_windows = is_uneven ? uneven_windows + 1 : 0;
        symptoms = (symptoms & ~IMBALANCE) | (uneven_windows >= 2 ? IMBALANCE : 0);
        before.idle = now.idle, before.thread_time = now.thread_time;
    }
    if (now.time - before.time > 50 * MILLISECOND) {
        double time = now.time - before.time, usual = now.usual - before.usual;
        /* A job that has become faster has no symptom. */
        int is_slow = pace_rt_drifts(time > usual ? time : usual, usual, &strikes, 1);
        symptoms = (symptoms & ~SLOWDOWN) | (is_slow ? SLOWDOWN : 0);
        before.time = now.time, before.usual = now.usual;
    }
    *longest_period = 0;
    /* Nothing is known of a region that runs for one of its first times. */
    int has_rhythm = current_region && current_region->period.count > 2;
    for (const struct region *region = regions; has_rhythm && region < regions + REGIONS; region++) {
        int64_t period = (int64_t)value_of(region->period);
        *longest_period = period > *longest_period ? period : *longest_period;
    }
    return symptoms;
}

/* A history is that of one program file with the same arguments. The newest of those that share a file stays. */
void load_history(void)
{
    char command[4096];
    struct stat program = {0};
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = read(file, command, sizeof command);
    close(file);
    stat("/proc/self/exe", &program);
    uint64_t identity = pace_rt_hash(pace_rt_cpu(), command, length > 0 ? (size_t)length : 0);
    identity = pace_rt_hash(pace_rt_hash(identity, &program.st_mtim, sizeof program.st_mtim), &program.st_ino, sizeof program.st_ino);
    pace_rt_locate(history_path, "jobs", identity % HISTORIES);
    pace_rt_load(history_path, identity, &history);
    history.identity = identity;
    __atomic_store_n(&has_history, 1, __ATOMIC_RELEASE);
}

void save_history(void)
{
    static struct pace_rt_store own;
    struct pace_rt_class *next = own.classes;
    double used = (double)nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    if (!__atomic_load_n(&has_history, __ATOMIC_ACQUIRE) || used < SETTLING)
        return;
    *next++ = (struct pace_rt_class){.key = WHOLE_RUN, .cost = used, .calls = 2, .is_used = 1};
    for (const struct region *region = regions; region < regions + REGIONS; region++)
        for (const struct cost *cost = region->costs; cost < region->costs + CLASSES; cost++)
            if (cost->usual && next < own.classes + pace_rt_classes)
                *next++ = (struct pace_rt_class){.key = key_of(region, cost), .cost = cost->usual, .calls = 1, .is_used = 1};
    own.identity = history.identity;
    pace_rt_save(history_path, &own);
}
