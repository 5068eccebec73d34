/* This file stands between the program and its OpenMP runtime, which is libgomp or LLVM's. */
#include "share.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

extern int omp_get_max_threads(void), omp_get_level(void), omp_get_dynamic(void), omp_get_proc_bind(void);
extern int omp_get_thread_num(void), kmp_get_blocktime(void);
extern void kmp_set_blocktime(int);
extern int32_t __kmpc_global_thread_num(void *place);

#define OPENMP_FUNCTIONS(X) \
    X(omp_get_max_threads) X(omp_get_level) X(omp_get_dynamic) X(omp_get_proc_bind) X(omp_get_thread_num) \
    X(omp_get_team_size) X(GOMP_barrier) X(GOMP_loop_end) X(GOMP_parallel) X(GOMP_parallel_sections) \
    X(GOMP_parallel_loop_static) X(GOMP_parallel_loop_dynamic) X(GOMP_parallel_loop_guided) X(GOMP_parallel_loop_runtime) \
    X(GOMP_parallel_loop_nonmonotonic_dynamic) X(GOMP_parallel_loop_nonmonotonic_guided) \
    X(GOMP_parallel_loop_nonmonotonic_runtime) X(GOMP_parallel_loop_maybe_nonmonotonic_runtime) \
    X(kmp_get_blocktime) X(kmp_set_blocktime) X(__kmpc_barrier) X(__kmpc_fork_call) X(__kmpc_push_num_threads) \
    X(__kmpc_global_thread_num)
#include "../callers.h"

/* The code that pace-cc generates asks for the size of the team at the first level before a region that may be
   resized, and at the second before one that only tests the runtime. */
enum { RESIZABLE_LEVEL = -0x7ace, TRIAL_LEVEL = -0x7acf };
/* These are about half a millisecond in libgomp's spins, and LLVM's least time in milliseconds. */
enum { BRIEF_SPINS = 20000, BRIEF_BLOCKTIME = 1 };
enum { TIMED_BARRIERS = 16, MOST_RUNTIMES = 8 };

PER_THREAD int mark, is_leader, pushed_threads;
/* The thread has spent this CPU time at so many barriers within a timed region. The time is negative in any other. */
PER_THREAD int64_t at_barriers = -1, barriers;

/* These are the runtimes whose regions have been managed. Those that are libgomp may have a spin count. */
static struct runtime {
    void *function;
    unsigned long long *spin_count, usual_spins;
} runtimes[MOST_RUNTIMES];
static enum waiting waiting;

/* Returns the spin count that libgomp takes from the environment, or 0 if that is too common a number to look for. */
static unsigned long long usual_spins(void)
{
    const char *given = getenv("GOMP_SPINCOUNT"), *policy = getenv("OMP_WAIT_POLICY");
    int64_t spins = given ? next_number(&given) : !policy ? 300000 : strcasecmp(policy, "active") ? 0 : 30000000000;
    return spins > 1000 && !(given && *given) ? (unsigned long long)spins : 0;
}

/* libgomp has no call that changes its spin count, so the variable is found by its value, if no other has that. */
static int find_spin_count(struct dl_phdr_info *library, size_t size, void *given)
{
    struct runtime *runtime = given;
    int found = 0;
    if (!holds_address(library, size, &(struct module){.address = (uintptr_t)runtime->function}))
        return 0;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        uintptr_t first = library->dlpi_addr + segment->p_vaddr, end = first + segment->p_memsz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (unsigned long long *word = (void *)((first + 7) & ~(uintptr_t)7); (uintptr_t)(word + 1) <= end; word++)
            if (*word == runtime->usual_spins)
                runtime->spin_count = found++ ? NULL : word;
    }
    return 1;
}

void set_spinning(enum waiting wanted)
{
    if (waiting != wanted)
        waiting = wanted;
    for (const struct runtime *runtime = runtimes; runtime < runtimes + MOST_RUNTIMES && runtime->function; runtime++) {
        unsigned long long usual = runtime->usual_spins, brief = usual < BRIEF_SPINS ? usual : BRIEF_SPINS;
        if (runtime->spin_count)
            *runtime->spin_count = wanted == AS_ASKED ? usual : wanted == BRIEFLY ? brief : 0;
    }
}

/* The runtime stays loaded, since the monitor writes to it. */
static void meet_runtime(const struct caller *caller)
{
    struct runtime *runtime = runtimes, met = {caller->omp_get_level, NULL, 0};
    while (runtime < runtimes + MOST_RUNTIMES && runtime->function && runtime->function != met.function)
        runtime++;
    if (runtime == runtimes + MOST_RUNTIMES || runtime->function)
        return;
    /* After a tail call, the team's threads seem to be called by these. This thread may hold the loader's lock then. */
    caller_at(met.function);
    caller_at((void *)meet_runtime);
    if (caller->omp_get_proc_bind && CALL(caller, omp_get_proc_bind)())
        yield_to_program();
    int has_spins = opened(module_at(met.function).path) && !caller->kmp_set_blocktime && (met.usual_spins = usual_spins());
    lock_job();
    if (!runtime->function) {
        if (has_spins)
            dl_iterate_phdr(find_spin_count, &met);
        *runtime = met;
        set_spinning(waiting);
    }
    unlock_job();
}

/* In LLVM's runtime each thread has its own setting, which a team inherits. */
static void adapt_blocktime(const struct caller *caller)
{
    static int usual = -1;
    if (!caller->kmp_set_blocktime || (usual < 0 && waiting == AS_ASKED))
        return;
    int present = CALL(caller, kmp_get_blocktime)();
    if (usual < 0)
        usual = present;
    int wanted = waiting == AS_ASKED ? usual : waiting == BRIEFLY && usual ? BRIEF_BLOCKTIME : 0;
    if (present != wanted)
        CALL(caller, kmp_set_blocktime)(wanted);
}

/* A call that seems to come from a module without OpenMP is meant for the runtime in whose region the thread is. */
static const struct caller *caller_within_region(const void *return_address)
{
    const struct caller *caller = caller_at(return_address);
    for (const struct caller *other = callers; caller->is_foreign && other; other = other->next)
        if (other->end && other->omp_get_level && CALL(other, omp_get_level)())
            return other;
    return caller;
}

EXPORTED int dlclose(void *library)
{
    int failure = NEXT(dlclose)(library);
    forget_unloaded();
    return failure;
}

EXPORTED int omp_get_team_size(int level)
{
    mark = level;
    if (level <= 0)
        return level ? -1 : 1;
    const struct caller *caller = caller_within_region(__builtin_return_address(0));
    return caller->omp_get_team_size ? CALL(caller, omp_get_team_size)(level) : -1;
}

/* `threads` is 0 if the region names no number. A smaller team ends some threads of the pool, and with them the
   program's threadprivate data. So in a program with regions of its own, a team is cut only to the one that ends none. */
static struct visit *enters(const struct caller *caller, const void *code, int threads)
{
    static int has_own_regions;
    int is_independent = mark == RESIZABLE_LEVEL, is_trial = mark == TRIAL_LEVEL;
    mark = 0;
    if (is_trial || !caller->omp_get_level || CALL(caller, omp_get_level)())
        return NULL;
    /* By this call at the latest, LLVM's runtime reads the mask. */
    int most_threads = CALL(caller, omp_get_max_threads)();
    meet_runtime(caller);
    if (caller->kmp_set_blocktime)
        resume_binding();
    if (!is_independent && !has_own_regions)
        has_own_regions = 1;
    int is_dynamic = settings.is_dynamic || CALL(caller, omp_get_dynamic)();
    int may_resize = is_dynamic ? ANY_SIZE : !is_independent ? SAME_SIZE : has_own_regions ? SIZE_ONE : ANY_SIZE;
    struct visit *visit = enter_region(code, threads ? threads : most_threads, may_resize);
    if (visit) {
        is_leader = 1;
        adapt_blocktime(caller);
    }
    return visit;
}

static void leaves(void)
{
    is_leader = 0;
    leave_region();
}

/* Each thread of a timed region runs its part between these two. */
static int64_t start_part(const struct caller *caller)
{
    note_member(CALL(caller, omp_get_thread_num)());
    at_barriers = barriers = 0;
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static void end_part(struct visit *visit, int64_t start)
{
    int64_t busy = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start - at_barriers, most = 0;
    at_barriers = -1;
    __atomic_fetch_add(&visit->busy, busy, __ATOMIC_RELAXED);
    __atomic_fetch_add(&visit->members, 1, __ATOMIC_RELAXED);
    while (most < busy && !__atomic_compare_exchange_n(&visit->busiest, &most, busy, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

/* Reading the clock at every barrier of a region that has very many would cost too much. */
#define BARRIER(name, parameters, arguments) \
    EXPORTED void name parameters \
    { \
        const struct caller *caller = caller_within_region(__builtin_return_address(0)); \
        int is_timed = at_barriers >= 0 && barriers++ < TIMED_BARRIERS; \
        int64_t start = is_timed ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0; \
        adapt_blocktime(caller); \
        if (is_leader) \
            reach_barrier(); \
        if (caller->name) \
            CALL(caller, name) arguments; \
        if (is_leader) \
            pass_barrier(__builtin_return_address(0)); \
        at_barriers += is_timed ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start : 0; \
    }

BARRIER(GOMP_barrier, (void), ())
BARRIER(GOMP_loop_end, (void), ())
BARRIER(__kmpc_barrier, (void *place, int32_t thread), (place, thread))

/* `data` is libgomp's one argument, or the list of LLVM's. */
struct part {
    const struct caller *caller;
    struct visit *visit;
    void *code, *data;
};

static void run_gnu_part(void *given)
{
    struct part *part = given;
    int64_t start = start_part(part->caller);
    ((void (*)(void *))part->code)(part->data);
    end_part(part->visit, start);
}

/* A program that has no runtime may find these functions through weak symbols. */
#define GNU_REGION(name, parameters, arguments) \
    EXPORTED void name(void (*code)(void *), void *data, unsigned threads, LISTED parameters) \
    { \
        const struct caller *caller = caller_at((void *)code); \
        if (!caller->name) \
            return code(data); \
        struct visit *visit = enters(caller, (void *)code, (int)threads); \
        if (!visit) \
            return CALL(caller, name)(code, data, threads, LISTED arguments); \
        struct part part = {caller, visit, (void *)code, data}; \
        threads = visit->threads < visit->team ? (unsigned)visit->threads : threads; \
        CALL(caller, name)(visit->is_timed ? run_gnu_part : code, visit->is_timed ? &part : data, threads, LISTED arguments); \
        leaves(); \
    }
#define GNU_LOOP(schedule) \
    GNU_REGION(GOMP_parallel_loop_##schedule, (long first, long end, long step, long chunk, unsigned flags), (first, end, step, chunk, flags))
#define GNU_RUNTIME_LOOP(schedule) \
    GNU_REGION(GOMP_parallel_loop_##schedule, (long first, long end, long step, unsigned flags), (first, end, step, flags))

GNU_REGION(GOMP_parallel, (unsigned flags), (flags))
GNU_REGION(GOMP_parallel_sections, (unsigned count, unsigned flags), (count, flags))
GNU_LOOP(static)
GNU_LOOP(dynamic)
GNU_LOOP(guided)
GNU_LOOP(nonmonotonic_dynamic)
GNU_LOOP(nonmonotonic_guided)
GNU_RUNTIME_LOOP(runtime)
GNU_RUNTIME_LOOP(nonmonotonic_runtime)
GNU_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

/* LLVM's code gets each shared variable as an argument. C cannot pass on a varying number of those, but a function
   ignores the ones beyond its own. */
enum { FEW_SHARED = 16, MOST_SHARED = 1024 };
#define FOUR(list, at) list[at], list[at + 1], list[at + 2], list[at + 3]
#define FEW(list, at) FOUR(list, at), FOUR(list, at + 4), FOUR(list, at + 8), FOUR(list, at + 12)
#define SOME(list, at) FEW(list, at), FEW(list, at + 16), FEW(list, at + 32), FEW(list, at + 48)
#define MANY(list, at) SOME(list, at), SOME(list, at + 64), SOME(list, at + 128), SOME(list, at + 192)
#define MOST(list) MANY(list, 0), MANY(list, 256), MANY(list, 512), MANY(list, 768)

typedef void microtask(int32_t *, int32_t *, ...);

static void run_llvm_part(int32_t *thread, int32_t *bound, struct part *part)
{
    void **shared = part->data;
    int64_t start = start_part(part->caller);
    ((microtask *)part->code)(thread, bound, SOME(shared, 0));
    end_part(part->visit, start);
}

EXPORTED void __kmpc_push_num_threads(void *place, int32_t thread, int32_t threads)
{
    pushed_threads = threads;
    CALL(caller_at(__builtin_return_address(0)), __kmpc_push_num_threads)(place, thread, threads);
}

EXPORTED void __kmpc_fork_call(void *place, int32_t count, microtask *code, ...);

__attribute__((noinline)) static void fork_with_most(const struct caller *caller, void *place, int32_t count, microtask *code, void **shared)
{
    CALL(caller, __kmpc_fork_call)(place, count, code, MOST(shared));
}

EXPORTED void __kmpc_fork_call(void *place, int32_t count, microtask *code, ...)
{
    if (count > MOST_SHARED) {
        fputs("pace run: error: a parallel region shares more than 1,024 variables\n", stderr);
        abort();
    }
    void *shared[count > 4 * FEW_SHARED ? MOST_SHARED : 4 * FEW_SHARED];
    va_list given;
    va_start(given, code);
    for (int at = 0; at < count; at++)
        shared[at] = va_arg(given, void *);
    va_end(given);
    const struct caller *caller = caller_at((void *)code);
    struct visit *visit = enters(caller, (void *)code, pushed_threads);
    struct part part = {caller, visit, (void *)code, shared};
    pushed_threads = 0;
    if (visit && visit->threads < visit->team)
        CALL(caller, __kmpc_push_num_threads)(place, CALL(caller, __kmpc_global_thread_num)(place), visit->threads);
    if (visit && visit->is_timed && count <= 4 * FEW_SHARED)
        CALL(caller, __kmpc_fork_call)(place, 1, (microtask *)(void (*)(void))run_llvm_part, &part);
    else if (count <= FEW_SHARED)
        CALL(caller, __kmpc_fork_call)(place, count, code, FEW(shared, 0));
    else if (count <= 4 * FEW_SHARED)
        CALL(caller, __kmpc_fork_call)(place, count, code, SOME(shared, 0));
    else
        fork_with_most(caller, place, count, code, shared);
    if (visit)
        leaves();
}
