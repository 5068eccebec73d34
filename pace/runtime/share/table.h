/* The table in which the jobs meet, and the policy that shares the cores among them. table.py has the same layout. */
#ifndef PACE_TABLE_H
#define PACE_TABLE_H
#include <stdint.h>

enum { TABLE_VERSION = 1, MOST_JOBS = 256, MOST_CORES = 512, WORDS = MOST_CORES / 64, COUNTS = 26, STATES = 27 };
enum { THROUGHPUT, LATENCY, ENERGY, OBJECTIVES };
enum symptom { STALL = 1, IMBALANCE = 2, INTERFERENCE = 4, SLOWDOWN = 8 };

/* A job that is FREE runs as a plain program. A PLACED one has its cores to itself, and another job runs on the
   cores of a SHARING one. A PAUSED one waits for its turn at its next region or barrier. An IDLE one needs no core. */
enum mode { FREE, PLACED, SHARING, PAUSED, IDLE };

/* The policy chooses among these numbers of cores, and the job's width. */
static const int counts[COUNTS] = {1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 13, 16, 19, 22, 26, 32, 40, 48, 56, 64, 96, 128, 192, 256, 384, 512};

typedef struct {
    uint64_t words[WORDS];
} cores;

/* Times are nanoseconds of CLOCK_MONOTONIC. */
struct job {
    /* The job itself writes this part. A job that has run no parallel region has no thread for that, and no `beat`. */
    struct request {
        int64_t process, started, beat;
        cores allowed;
        /* The jobs of one control group may have so many cores together. */
        int64_t group, quota;
        /* It can use `width` cores now. `team` is the size of its parallel regions. */
        int32_t priority, width, team, can_pause;
        /* It is not waiting for its turn. A job that has been paused runs on to its next region or barrier. */
        int32_t is_running;
        int32_t symptoms;
        /* This is its speed on each count of cores, where the most efficient count gives 1 for each core. */
        float speeds[COUNTS];
        /* It is expected to need so many more seconds of one core, which is only a guess without a history. */
        float remaining;
        int32_t has_history;
        /* Its longest stretch between two barriers takes so many nanoseconds on one core. */
        float grain;
        /* These are the weights of the objectives in each state of the machine, in percent. */
        uint8_t weights[STATES][OBJECTIVES];
        char command[111];
    } request;
    /* Whichever job decides writes this part. `usage` is in cores. `waited` is in seconds, and negative while it runs. */
    cores granted;
    int64_t cpu;
    float usage, waited;
    int32_t mode, count;
};

struct table {
    /* The jobs sleep on `generation`, which grows when a grant changes. */
    uint32_t generation, version;
    uint64_t checksum;
    int64_t count, decided, measured;
    struct job jobs[MOST_JOBS];
};

/* These are the machine's processors, with near ones together, and the second threads of its cores last. */
struct order {
    int32_t count, processors[MOST_CORES];
};

static inline int has(const cores *set, int core)
{
    return set->words[core / 64] >> core % 64 & 1;
}

static inline void add(cores *set, int core)
{
    set->words[core / 64] |= 1ULL << core % 64;
}

static inline int size_of(const cores *set)
{
    int size = 0;
    for (int word = 0; word < WORDS; word++)
        size += __builtin_popcountll(set->words[word]);
    return size;
}

static inline int is_within(const cores *inner, const cores *outer)
{
    for (int word = 0; word < WORDS; word++)
        if (inner->words[word] & ~outer->words[word])
            return 0;
    return 1;
}

static inline int may_all_pause(const struct table *table)
{
    for (const struct job *job = table->jobs; job < table->jobs + table->count; job++)
        if (job->request.width && !job->request.can_pause)
            return 0;
    return 1;
}

/* Sets every job's mode and cores. Returns whether any of those has changed. It reads no clock and no file, and one
   thread at a time may call it. */
int decide(struct table *table, const struct order *order, int64_t now);

/* Returns the number of the machine's state, by which a job's weights are chosen. */
int state_of(const struct table *table);

#endif
