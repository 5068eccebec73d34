/* This file learns what each parallel region costs on each number of cores, and how much serial time follows it.

   The thread that runs the regions writes these records, and the monitor reads them without a lock. A stale number only
   makes a worse guess. The history is kept in the online tuner's store, and judged by its detector of drifts. */
#include "costs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HISTORIES = 256, WHOLE_RUN = 1 };
/* In nanoseconds: a region is timed about once in the first time, which keeps the cost below 0.5%. A serial phase is
   long from the second on. A cost is the usual one once it has been seen for the third. */
enum { TIMING = MILLISECOND / 2, LONG_GAP = 2 * MILLISECOND, SETTLING = 300 * MILLISECOND };

struct region regions[REGIONS], *current_region;
int has_new_calls;
static int region_count;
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

void expect_region(struct visit *visit, const void *code)
{
    struct region *region = visit->region = current_region = region_of(code);
    region->recent++;
    has_new_calls = 1;
    region->team = visit->team;
    region->may_resize = visit->may_resize == ANY_SIZE;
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
        visit->calls = visit->calls ? visit->calls : region->timed_calls;
        visit->cpu = cores < visit->threads ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0;
        region->trials += cores >= visit->team && region->trials < TRIALS;
        last.cost = cores ? &region->costs[pace_rt_magnitude(cores - 1)] : NULL;
    }
}

static void note_cost(const struct region *region, struct cost *cost, int cores, int64_t time)
{
    int64_t since = last.end - region->seen;
    if (!is_trusted(region, cost) || (cost->time.count <= 3 && (float)time < value_of(cost->time) / 4))
        cost->time = (struct mean){0, 0};
    /* One run in which a thread lost its core for a time slice must not outweigh many. */
    float most = cost->time.count > 0 ? 2 * value_of(cost->time) : (float)time;
    note(&cost->time, (float)time < most ? (float)time : most, 0.95f);
    cost->observed += cost->seen == region->seen && since < TURN + time ? since : time;
    cost->cores = cores;
    cost->seen = last.end;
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
    int64_t time = last.end - last.start;
    if (last.cost)
        note_cost(region, last.cost, cores, time);
    if (visit->cpu) {
        int64_t all = (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - visit->cpu) * visit->threads;
        note_cost(region, &region->crowded, 1, last.cost && time * cores < all ? time * cores : all);
    }
    region->seen = last.cost || visit->cpu ? last.end : region->seen;
}

void note_balance(const struct visit *visit)
{
    totals.thread_time += (double)visit->calls * (double)(visit->members * visit->busiest);
    totals.idle += (double)visit->calls * (double)(visit->members * visit->busiest - visit->busy);
}

/* Without a history, a job is expected to need as long again as it has had. */
void describe_remaining(struct request *request)
{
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
