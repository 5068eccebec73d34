/* This file stands between the program and its OpenMP runtime, which is libgomp or LLVM's. */
#include "share.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

extern int omp_get_max_threads(void), omp_get_level(void), omp_get_dynamic(void), kmp_get_blocktime(void);
extern void kmp_set_blocktime(int);

/* The code that pace-cc generates asks for the size of the team at the first level before a region that may be
   resized, and at the second before one that only tests the runtime. */
enum { RESIZABLE_LEVEL = -0x7ace, TRIAL_LEVEL = -0x7acf };
/* These are about half a millisecond in libgomp's spins, and LLVM's least time in milliseconds. */
enum { BRIEF_SPINS = 20000, BRIEF_BLOCKTIME = 1 };
enum { TIMED_BARRIERS = 16 };

PER_THREAD int mark, is_leader, pushed_threads;
/* The thread has spent this CPU time at so many barriers within a timed region. The time is negative in any other. */
PER_THREAD int64_t at_barriers = -1, barriers;

static unsigned long long *spin_count;
static int is_llvm, usual_blocktime;
static enum waiting waiting;

/* libgomp reads its spin count from the environment once, and has no call to change it. `pace run` sets it to a number
   that means nothing else, so that the variable can be found by its value. If that is not unique, it stays as it is. */
static int find_spin_count(struct dl_phdr_info *library, size_t size, void *runtime)
{
    int found = 0;
    (void)size;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        uintptr_t first = library->dlpi_addr + segment->p_vaddr, end = first + segment->p_memsz;
        if (library->dlpi_addr != (uintptr_t)runtime || segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (unsigned long long *word = (void *)((first + 7) & ~(uintptr_t)7); (uintptr_t)(word + 1) <= end; word++)
            if (*word == (unsigned long long)settings.spins)
                spin_count = found++ ? NULL : word;
    }
    return found;
}

void set_spinning(enum waiting wanted)
{
    unsigned long long spins = (unsigned long long)settings.spins;
    waiting = wanted;
    if (spin_count)
        *spin_count = wanted == AS_ASKED ? spins : wanted == BRIEFLY && spins > BRIEF_SPINS ? BRIEF_SPINS : 0;
}

static void identify_runtime(void)
{
    Dl_info runtime;
    if (!dladdr((void *)NEXT(omp_get_level), &runtime))
        return;
    void *library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if ((is_llvm = library && dlsym(library, "kmp_set_blocktime")))
        usual_blocktime = NEXT(kmp_get_blocktime)();
    else
        dl_iterate_phdr(find_spin_count, runtime.dli_fbase);
    set_spinning(waiting);
    /* The program must not find the error of a lookup that was ours. */
    dlerror();
}

/* In LLVM's runtime each thread has its own setting, which a team inherits. */
static void adapt_blocktime(void)
{
    static int was_changed;
    if (is_llvm && (was_changed || (waiting != AS_ASKED && (was_changed = 1)))) {
        int wanted = waiting == AS_ASKED ? usual_blocktime : waiting == BRIEFLY && usual_blocktime ? BRIEF_BLOCKTIME : 0;
        if (NEXT(kmp_get_blocktime)() != wanted)
            NEXT(kmp_set_blocktime)(wanted);
    }
}

EXPORTED int omp_get_team_size(int level)
{
    mark = level;
    return NEXT(omp_get_team_size)(level);
}

/* `threads` is 0 if the region names no number. A smaller team ends some threads of the pool, and with them the
   program's threadprivate data. So in a program with regions of its own, a team is cut only to the one that ends none. */
static int enters(struct visit *visit, const void *code, int threads)
{
    static int has_own_regions, is_identified;
    int is_independent = mark == RESIZABLE_LEVEL, is_trial = mark == TRIAL_LEVEL;
    mark = 0;
    if (is_trial || NEXT(omp_get_level)())
        return 0;
    has_own_regions |= !is_independent;
    int is_dynamic = settings.is_dynamic || NEXT(omp_get_dynamic)();
    int may_resize = is_dynamic ? ANY_SIZE : !is_independent ? SAME_SIZE : has_own_regions ? SIZE_ONE : ANY_SIZE;
    if (!(is_leader = enter_region(visit, code, threads ? threads : NEXT(omp_get_max_threads)(), may_resize)))
        return 0;
    if (!is_identified)
        identify_runtime();
    is_identified = 1;
    adapt_blocktime();
    return 1;
}

static void leaves(struct visit *visit)
{
    is_leader = 0;
    leave_region(visit);
}

/* Each thread of a timed region runs its part between these two. */
static int64_t start_part(void)
{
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
        int is_timed = at_barriers >= 0 && barriers++ < TIMED_BARRIERS; \
        int64_t start = is_timed ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0; \
        adapt_blocktime(); \
        if (is_leader) \
            note_progress(); \
        NEXT(name) arguments; \
        at_barriers += is_timed ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start : 0; \
    }

BARRIER(GOMP_barrier, (void), ())
BARRIER(GOMP_loop_end, (void), ())
BARRIER(__kmpc_barrier, (void *place, int32_t thread), (place, thread))

struct gnu_part {
    struct visit visit;
    void (*code)(void *);
    void *data;
};

static void run_gnu_part(void *given)
{
    struct gnu_part *part = given;
    int64_t start = start_part();
    part->code(part->data);
    end_part(&part->visit, start);
}

#define GNU_REGION(name, parameters, arguments) \
    EXPORTED void name(void (*code)(void *), void *data, unsigned threads, LISTED parameters) \
    { \
        struct gnu_part part = {.code = code, .data = data}; \
        if (!enters(&part.visit, (void *)code, (int)threads)) \
            return NEXT(name)(code, data, threads, LISTED arguments); \
        threads = part.visit.threads < part.visit.team ? (unsigned)part.visit.threads : threads; \
        NEXT(name)(part.visit.is_timed ? run_gnu_part : code, part.visit.is_timed ? &part : data, threads, LISTED arguments); \
        leaves(&part.visit); \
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
extern int32_t __kmpc_global_thread_num(void *place);

struct llvm_part {
    struct visit visit;
    microtask *code;
    void **shared;
};

static void run_llvm_part(int32_t *thread, int32_t *bound, struct llvm_part *part)
{
    int64_t start = start_part();
    part->code(thread, bound, SOME(part->shared, 0));
    end_part(&part->visit, start);
}

EXPORTED void __kmpc_push_num_threads(void *place, int32_t thread, int32_t threads)
{
    pushed_threads = threads;
    NEXT(__kmpc_push_num_threads)(place, thread, threads);
}

EXPORTED void __kmpc_fork_call(void *place, int32_t count, microtask *code, ...);

__attribute__((noinline)) static void fork_with_most(void *place, int32_t count, microtask *code, void **shared)
{
    NEXT(__kmpc_fork_call)(place, count, code, MOST(shared));
}

EXPORTED void __kmpc_fork_call(void *place, int32_t count, microtask *code, ...)
{
    if (count > MOST_SHARED) {
        fputs("pace run: error: a parallel region shares more than 1,024 variables\n", stderr);
        abort();
    }
    void *shared[count > 4 * FEW_SHARED ? MOST_SHARED : 4 * FEW_SHARED];
    struct llvm_part part = {.code = code, .shared = shared};
    va_list given;
    va_start(given, code);
    for (int at = 0; at < count; at++)
        shared[at] = va_arg(given, void *);
    va_end(given);
    int is_managed = enters(&part.visit, (void *)code, pushed_threads);
    pushed_threads = 0;
    if (is_managed && part.visit.threads < part.visit.team)
        NEXT(__kmpc_push_num_threads)(place, NEXT(__kmpc_global_thread_num)(place), part.visit.threads);
    if (is_managed && part.visit.is_timed && count <= 4 * FEW_SHARED)
        NEXT(__kmpc_fork_call)(place, 1, (microtask *)(void (*)(void))run_llvm_part, &part);
    else if (count <= FEW_SHARED)
        NEXT(__kmpc_fork_call)(place, count, code, FEW(shared, 0));
    else if (count <= 4 * FEW_SHARED)
        NEXT(__kmpc_fork_call)(place, count, code, SOME(shared, 0));
    else
        fork_with_most(place, count, code, shared);
    if (is_managed)
        leaves(&part.visit);
}
