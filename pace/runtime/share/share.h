/* What the parts of the library that `pace run` preloads offer each other.

   openmp.c sees the program's parallel regions, costs.c learns what they cost, job.c asks for cores and follows the
   grant, and table.c meets the other jobs. */
#include "../interpose.h"
#include "table.h"

#include <sys/types.h>

enum { MILLISECOND = 1000000 };

/* launch.py writes these into the variable PACE_RUN, in this order. */
extern struct settings {
    /* `spins` is libgomp's spin count, and `processors` the number that the command was allowed to use. */
    int64_t root, priority, is_dynamic, may_pin, group, quota, spins, useful_threads, processors;
    uint8_t weights[STATES][OBJECTIVES];
    struct order order;
    char path[1024];
} settings;

/* table.c. One thread at a time may call these. */

/* There are so many jobs, which use so many cores. `grain` is the longest region of those with a lower priority. */
struct survey {
    int jobs;
    float usage, grain;
};

/* Enters the request, or removes the job if there is none, and decides anew if that is due. Fills in the job's entry.
   The survey has no jobs if the table cannot be had. */
struct survey transact(const struct request *request, struct job *entry);
/* Finds a process's entry, without the lock. */
int look_up(pid_t process, struct job *entry);
/* Sleeps until a grant has changed since the last transaction, or for so many nanoseconds. Any thread may call this. */
void await_change(int64_t timeout);
void wake_all(void);

/* costs.c */

struct region;

/* This is one run of a parallel region. If it is timed, its threads add up their CPU time. */
struct visit {
    struct region *region;
    /* It asks for `team` threads, and gets `threads` of them. */
    int team, threads, is_timed;
    int64_t start, busy, busiest, members;
};

enum resizing { SAME_SIZE, SIZE_ONE, ANY_SIZE };

void expect_region(struct visit *visit, const void *code, enum resizing may_resize);
/* `cores` is the number that the job has to itself, or 0. */
void begin_visit(struct visit *visit, int cores);
void end_visit(struct visit *visit, int cores);
/* If a serial phase is due after this visit that is long enough to lend cores for, returns when it is to end. */
int64_t expect_phase(const struct visit *visit, int *will_sleep);
void end_phase(void);
/* The visit before is followed by waiting that is no part of the program. */
void forget_gap(void);
/* Fills in the team, the speeds and the remaining time. */
void describe(struct request *request);
/* Closes a window of observations. Returns IMBALANCE and SLOWDOWN as they stand, and sets the usual period. */
int judge_window(int64_t *longest_period);
void load_history(void);
void save_history(void);

/* job.c */

/* Returns whether this thread is to manage the region. It then sets the threads, and must call `leave_region`. */
int enter_region(struct visit *visit, const void *code, int team, enum resizing may_resize);
/* The region has passed a barrier. */
void note_progress(void);
void leave_region(struct visit *visit);
/* Returns whether the process runs under `pace run`. */
int read_settings(void);
void lock_job(void);
void unlock_job(void);

/* placement.c. The caller of `pin` and `check_binding` holds the job's lock. */

/* Returns the processors that the program may use. The first call undoes what the process inherited from a job. */
const cores *allowed_cores(void);
/* Binds all threads of the process to these processors, or to all that it may use if there are none. */
void pin(const cores *set);
/* Binds the threads that are new, and adopts a mask that was set from outside. */
void check_binding(void);
void unpin_child(void);
/* Returns the nanoseconds for which the threads have waited for a processor. */
int64_t queued_time(void);

/* openmp.c */

enum waiting { AS_ASKED, BRIEFLY, NOT_AT_ALL };
/* Sets how long idle threads spin before they sleep. */
void set_spinning(enum waiting waiting);
