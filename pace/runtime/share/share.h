/* What the parts of the library that `pace run` preloads offer each other.

   openmp.c sees the program's parallel regions, costs.c learns what they cost, speeds.c predicts from that, job.c asks
   for cores and follows the grant, and table.c meets the other jobs. */
#include "../interpose.h"
#include "table.h"

#include <errno.h>
#include <sys/types.h>

enum { MILLISECOND = 1000000 };

/* A function that starts with KEEP_STATE leaves `errno` and the floating-point flags as they were, and cannot trap. */
#define KEEP_STATE __attribute__((cleanup(restore_state), unused)) struct state kept = {errno, swap_floating_state(QUIET)}

struct state {
    int error;
    uint64_t floating;
};

/* This state has every trap masked. Most programs are in it, since it also has the flag for an inexact result. */
#if defined __x86_64__
enum { QUIET = 0x1fa0 };
#else
enum { QUIET = 0x10 };
#endif

static inline uint64_t swap_floating_state(uint64_t wanted)
{
#if defined __x86_64__
    uint32_t old, new = (uint32_t)wanted;
    __asm__ volatile("stmxcsr %0" : "=m"(old) : : "memory");
    if (old != new)
        __asm__ volatile("ldmxcsr %0" : : "m"(new) : "memory");
#elif defined __aarch64__
    uint64_t old;
    __asm__ volatile("mrs %0, fpsr\n\tmsr fpsr, %1" : "=&r"(old) : "r"(wanted) : "memory");
#else
    uint64_t old = wanted;
#endif
    return old;
}

static inline void restore_state(const struct state *state)
{
    swap_floating_state(state->floating);
    errno = state->error;
}

/* launch.py writes these into the variable PACE_RUN, in this order. */
extern struct settings {
    int64_t root, priority, is_dynamic, group, quota, useful_threads;
    uint8_t weights[STATES][OBJECTIVES];
    struct order order;
    char path[1024];
} settings;

/* table.c. One thread at a time may call these. */

/* There are so many jobs, which use so many cores. `grain` is the longest region of those with a lower priority. */
struct survey {
    int jobs, may_all_pause;
    float usage, grain;
};

/* Enters the request, or removes the job if there is none, and decides anew if that is due. Fills in the job's entry.
   The survey has no jobs if the table cannot be had. */
struct survey transact(const struct request *request, struct job *entry);
/* Sleeps until a grant has changed since the last transaction, or for so many nanoseconds. Any thread may call this. */
void await_change(int64_t timeout);
void wake_all(void);

/* costs.c */

struct region;

enum resizing { SAME_SIZE, SIZE_ONE, ANY_SIZE };

/* This is one run of a parallel region. Each stretch of it between two barriers is costed as a region of its own. */
struct visit {
    struct region *region;
    enum resizing may_resize;
    /* It asks for `team` threads, and gets `threads` of them. */
    int team, threads, is_timed;
    /* `cpu` is the CPU time of the leading thread at the start, if the threads share cores. */
    int64_t start, cpu;
    /* If its first stretch is timed, it stands for so many calls, and its threads add up their CPU time. */
    int64_t calls, busy, busiest, members;
};

void expect_region(struct visit *visit, const void *code);
/* `cores` is the number that the job has to itself, or 0. */
void begin_visit(struct visit *visit, int cores);
void end_visit(struct visit *visit, int cores);
void note_balance(const struct visit *visit);
/* If a serial phase is due after this visit that is long enough to lend cores for, returns when it is to end. */
int64_t expect_phase(const struct visit *visit, int *will_sleep);
void end_phase(void);
/* The visit before is followed by waiting that is no part of the program. */
void forget_gap(void);
void describe_remaining(struct request *request);
/* Closes a window of observations. Returns IMBALANCE and SLOWDOWN as they stand, and sets the usual period. */
int judge_window(int64_t *longest_period);
void load_history(void);
void save_history(void);

/* speeds.c */

/* Fills in the team, its speeds and its grain, once `can_pause` is set. The present stretch has gone on for at least `silence`. The speeds on
   enough cores are hopeful if the job needs a trial on those, and may have one. */
void describe_speeds(struct request *request, int64_t silence, int may_try);
/* These are the speeds of work about which nothing is known. */
void assume_speeds(struct request *request);

/* job.c */

/* Returns the visit if this thread is to manage the region. It then calls the next two at each barrier, and the last. */
struct visit *enter_region(const void *code, int team, enum resizing may_resize);
void reach_barrier(void);
void pass_barrier(const void *code);
void leave_region(void);
void lock_job(void);
/* Returns whether it has the lock. A signal's handler may call this in the thread that holds it. */
int lock_job_in_time(void);
void unlock_job(void);

/* placement.c. The caller of `pin` and `check_binding` holds the job's lock. */

/* Returns the processors that the program may use. */
const cores *allowed_cores(void);
/* Each thread of a SPREAD team has one processor. Those of a CROWDED team take turns, and do not preempt each other. */
enum layout { LOOSE, SPREAD, CROWDED };
/* Binds all threads of the process to these processors, or to all that it may use if there are none. */
void pin(const cores *set, enum layout layout);
/* The calling thread has this number in the team. */
void note_member(int number);
/* Ends all binding, because the program does its own. */
void yield_to_program(void);
/* An OpenMP runtime of LLVM's has read the mask, which it does behind the back of this library. */
void resume_binding(void);
/* Binds the threads that are new, and adopts a mask that was set from outside. */
void check_binding(void);
void unpin_child(void);
/* Gives the calling thread the whole mask. If this returns nonzero, it keeps that until it calls the next. */
int release_thread(void);
void reclaim_thread(void);
/* Returns the nanoseconds for which the threads have waited for a processor. */
int64_t queued_time(void);

/* openmp.c */

enum waiting { AS_ASKED, BRIEFLY, NOT_AT_ALL };
/* Sets how long idle threads spin before they sleep. */
void set_spinning(enum waiting waiting);
