/* The probes of a --pace-profile build. Each nest counts its calls and their time, by outcome and class of sizes.

   They rest unless PACE_PROFILE_FOLDER is set. Each object file has a copy of its own, which writes one line of JSON
   for each nest when the program ends or its library is closed. Counting takes no lock. */
#include "../include/pace_system.h"

enum { pace_rt_most_values = 32, pace_rt_rows = 64, pace_rt_rows_with_sizes = 40 };

struct pace_rt_row {
    unsigned long long key, calls, nanoseconds, sums[pace_rt_most_values];
    int outcome, count;
};

struct pace_rt_probe {
    struct pace_rt_probe *next;
    /* JSON, from the compiler. */
    const char *facts;
    int used;
    struct pace_rt_row rows[pace_rt_rows];
};

/* One call of a nest. Negative outcomes number the versions of the fast path, and 0 is the fast path with no version
   noted. Positive ones number the reasons for the original. */
struct pace_rt_visit {
    long long start, values[pace_rt_most_values];
    int outcome, count;
};

static struct pace_rt_probe *pace_rt_probes;
static char pace_rt_folder[pace_rt_path_bytes];

/* What was counted before a fork is the parent's to report. */
static __inline__ void pace_rt_forget_visits(void)
{
    struct pace_rt_probe *probe;
    for (probe = pace_rt_probes; probe; probe = probe->next) {
        probe->used = 0;
        __builtin_memset(probe->rows, 0, sizeof probe->rows);
    }
}

static __inline__ void pace_rt_enter(struct pace_rt_visit *visit, int outcome)
{
    visit->outcome = outcome;
    visit->count = 0;
    visit->start = pace_rt_probes ? pace_rt_now(pace_rt_wall_clock) : 0;
}

static __inline__ void pace_rt_observe(void *visit, long long value)
{
    struct pace_rt_visit *own = (struct pace_rt_visit *)visit;
    own->values[own->count++] = value;
}

static __inline__ void pace_rt_because(void *visit, int outcome)
{
    ((struct pace_rt_visit *)visit)->outcome = outcome;
}

/* Once most rows are taken, further classes of sizes share one row for each outcome. */
static __inline__ struct pace_rt_row *pace_rt_row_for(struct pace_rt_probe *probe, struct pace_rt_visit *visit)
{
    unsigned long long key = (unsigned long long)visit->outcome * 2 + 1, found;
    int at;
    for (at = 0; at < visit->count; at++)
        key = (key ^ (unsigned long long)pace_rt_magnitude(visit->values[at])) * 0x100000001b3ULL | 1ULL << 63;
    for (at = 0; at < pace_rt_rows; at++) {
        struct pace_rt_row *row = &probe->rows[(key % pace_rt_rows + (unsigned)at) % pace_rt_rows];
        found = __atomic_load_n(&row->key, pace_rt_relaxed);
        if (!found && visit->count && __atomic_load_n(&probe->used, pace_rt_relaxed) >= pace_rt_rows_with_sizes)
            break;
        if (!found && __atomic_compare_exchange_n(&row->key, &found, key, 0, pace_rt_relaxed, pace_rt_relaxed)) {
            __atomic_fetch_add(&probe->used, 1, pace_rt_relaxed);
            row->outcome = visit->outcome;
            row->count = visit->count;
            return row;
        }
        if (found == key)
            return row;
    }
    return 0;
}

__attribute__((__noinline__, __unused__))
static void pace_rt_leave(struct pace_rt_probe *probe, struct pace_rt_visit *visit, int was_fast)
{
    unsigned long long spent;
    struct pace_rt_row *row;
    int at;
    if (!visit->start)
        return;
    spent = (unsigned long long)(pace_rt_now(pace_rt_wall_clock) - visit->start);
    if (was_fast && visit->outcome > 0)
        visit->outcome = 0;
    if (!(row = pace_rt_row_for(probe, visit))) {
        visit->count = 0;
        if (!(row = pace_rt_row_for(probe, visit)))
            return;
    }
    __atomic_fetch_add(&row->calls, 1, pace_rt_relaxed);
    __atomic_fetch_add(&row->nanoseconds, spent, pace_rt_relaxed);
    for (at = 0; at < visit->count; at++)
        __atomic_fetch_add(&row->sums[at], (unsigned long long)visit->values[at], pace_rt_relaxed);
}

static __inline__ int pace_rt_print_probe(void *file, struct pace_rt_probe *probe)
{
    const char *comma = "";
    int number, at;
    pace_rt_print(file, "{\"version\": 1, \"facts\": %s, \"rows\": [", probe->facts);
    for (number = 0; number < pace_rt_rows; number++) {
        struct pace_rt_row *row = &probe->rows[number];
        unsigned long long calls = __atomic_load_n(&row->calls, pace_rt_relaxed);
        if (!calls)
            continue;
        pace_rt_print(file, "%s[%d, %llu, %llu", comma, row->outcome, calls,
                      __atomic_load_n(&row->nanoseconds, pace_rt_relaxed));
        for (at = 0; at < row->count; at++)
            pace_rt_print(file, ", %lld", (long long)__atomic_load_n(&row->sums[at], pace_rt_relaxed));
        pace_rt_print(file, "]");
        comma = ", ";
    }
    return pace_rt_print(file, "]}\n") > 0;
}

/* Writes this probe and those that follow it to a new file. */
static __inline__ void pace_rt_write_probes(struct pace_rt_probe *probe, const char *suffix)
{
    char path[pace_rt_path_bytes], draft[pace_rt_path_bytes];
    int saved = *pace_rt_errno(), is_whole = 1;
    void *file;
    if (probe &&
        __builtin_snprintf(path, sizeof path, "%s/%d-%p-%lld.%s", pace_rt_folder, pace_rt_process(), (void *)probe,
                           pace_rt_now(pace_rt_wall_clock), suffix) < pace_rt_path_bytes &&
        (file = pace_rt_draft(path, draft))) {
        for (; probe; probe = probe->next)
            is_whole &= pace_rt_print_probe(file, probe);
        pace_rt_publish(file, is_whole, draft, path);
    }
    *pace_rt_errno() = saved;
}

static __inline__ void pace_rt_enlist(struct pace_rt_probe *probe, const char *facts)
{
    const char *folder = pace_rt_variable("PACE_PROFILE_FOLDER");
    if (!folder || !*folder || __builtin_strlen(folder) >= sizeof pace_rt_folder)
        return;
    if (!pace_rt_probes) {
        __builtin_strcpy(pace_rt_folder, folder);
        pace_rt_at_fork(0, 0, pace_rt_forget_visits);
    }
    probe->facts = facts;
    if (pace_rt_variable("PACE_PROFILE_ANNOUNCE"))
        pace_rt_write_probes(probe, "loaded");
    probe->next = pace_rt_probes;
    pace_rt_probes = probe;
}

__attribute__((__destructor__)) static void pace_rt_report(void)
{
    pace_rt_write_probes(pace_rt_probes, "probes");
}
