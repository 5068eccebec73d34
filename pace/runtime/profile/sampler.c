/* The library that `pace profile` preloads. It samples each thread's call stack by that thread's CPU time.

   Records go to a file that every process of the run maps, so they survive a crash, a kill and exec, and no
   descriptor has to stay open. pace/runtime/profile/log.py reads them, and describes their layout.

   A run may mix programs for glibc and for musl, whose loader takes glibc's libraries to mean itself. So one build
   serves both: it needs only the symbols that both have, and no header of the kernel.

   A sanitizer replaces functions of the C library with ones that may not run in a signal handler, or in a thread that
   it has not yet set up. So code that runs there makes its system calls directly. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* Ignored by default, so a program that resets its handlers only ends the sampling. */
#define TICK SIGURG
#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#define COUNTER_ID _IOR('$', 7, uint64_t *)

enum { COUNTERS = 4, DEEPEST = 128, OWN_FRAMES = 8, MOST_RANGES = 1024, COUNTER_CLOEXEC = 8 };
enum { SAMPLE = 1, MAPPING, THREAD_START, THREAD_END, NO_UNWINDER };

/* Only glibc has these. Sanitizers replace `backtrace` with a function that allocates, but leave this name alone. */
extern int __backtrace(void **, int) __attribute__((weak));
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

/* The first version of the kernel's `perf_event_attr`. */
struct counter_settings {
    uint32_t type, size;
    uint64_t config, period, sample_type, read_format;
    uint64_t : 5, exclude_kernel : 1, exclude_hypervisor : 1, : 57;
    uint64_t unused[2];
};

struct header {
    uint64_t used, period, opened, dropped;
    struct {
        uint64_t type, config;
    } events[COUNTERS];
};

struct record {
    uint32_t bytes, kind, process, thread;
    uint64_t time;
};

struct start {
    void *(*routine)(void *);
    int (*c11_routine)(void *);
    void *argument;
};

static struct header *header;
static size_t capacity;
static pthread_key_t ending;
/* Not those of a sanitizer that is linked into the program. */
static void *(*allocate)(size_t);
static void (*release)(void *);
/* The code that the log has mappings for. */
static struct {
    uintptr_t first, end;
} ranges[MOST_RANGES];
static int range_count, ranges_are_busy, ranges_are_stale;

PER_THREAD int timer = -1;
PER_THREAD uint64_t last_time;
PER_THREAD struct {
    int descriptor;
    uint64_t id, last;
} counters[COUNTERS];

static uint64_t now(clockid_t clock)
{
    struct {
        long seconds, nanoseconds;
    } time;
    syscall(SYS_clock_gettime, clock, &time);
    return (uint64_t)time.seconds * 1000000000 + (uint64_t)time.nanoseconds;
}

/* The kind is written last: a reader passes over a record whose writer died. */
static void append(uint32_t kind, const void *data, size_t bytes)
{
    size_t whole = (sizeof(struct record) + bytes + 7) & ~(size_t)7;
    uint64_t at = sizeof *header + __atomic_fetch_add(&header->used, whole, __ATOMIC_RELAXED);
    if (at + whole > capacity) {
        __atomic_fetch_add(&header->dropped, 1, __ATOMIC_RELAXED);
        return;
    }
    struct record *record = (struct record *)((char *)header + at);
    record->bytes = (uint32_t)whole;
    record->process = (uint32_t)getpid();
    record->thread = (uint32_t)syscall(SYS_gettid);
    record->time = now(CLOCK_MONOTONIC);
    for (size_t byte = 0; byte < bytes; byte++)
        ((volatile char *)(record + 1))[byte] = ((const char *)data)[byte];
    __atomic_store_n(&record->kind, kind, __ATOMIC_RELEASE);
}

static uintptr_t hexadecimal(const char **text)
{
    uintptr_t value = 0;
    for (char digit; (digit = *(*text)++) >= '0';)
        value = 16 * value + (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

static int is_known(uintptr_t address)
{
    for (int at = 0; at < range_count; at++)
        if (ranges[at].first <= address && address < ranges[at].end)
            return 1;
    return 0;
}

static void note_mapping(const char *line, size_t length)
{
    const char *rest = line;
    uintptr_t first = hexadecimal(&rest), end = hexadecimal(&rest);
    if (rest[2] == 'x' && range_count < MOST_RANGES && !(is_known(first) && is_known(end - 1))) {
        append(MAPPING, line, length);
        ranges[range_count].first = first;
        ranges[range_count++].end = end;
    }
}

/* Only with calls that a signal handler may make. */
static void note_mappings(void)
{
    static char block[4096], line[4352];
    size_t length = 0;
    long maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; maps >= 0 && (got = syscall(SYS_read, maps, block, sizeof block)) > 0;)
        for (ssize_t at = 0; at < got; at++) {
            if (block[at] == '\n') {
                note_mapping(line, length);
                length = 0;
            } else if (length < sizeof line)
                line[length++] = block[at];
        }
    if (maps >= 0)
        syscall(SYS_close, maps);
}

static void cover(void *const *addresses, int count)
{
    if (__atomic_exchange_n(&ranges_are_busy, 1, __ATOMIC_ACQUIRE))
        return;
    if (__atomic_exchange_n(&ranges_are_stale, 0, __ATOMIC_RELAXED))
        range_count = 0;
    int known = 0;
    while (known < count && is_known((uintptr_t)addresses[known]))
        known++;
    if (known < count)
        note_mappings();
    __atomic_store_n(&ranges_are_busy, 0, __ATOMIC_RELEASE);
}

/* The program may have closed the descriptor, and have a file of its own under that number by now. */
static int is_ours(int number)
{
    uint64_t id;
    if (!counters[number].id || syscall(SYS_ioctl, counters[number].descriptor, COUNTER_ID, &id))
        return 0;
    return id == counters[number].id;
}

static void *interrupted_at(const ucontext_t *context)
{
#if defined __x86_64__
    return (void *)context->uc_mcontext.gregs[REG_RIP];
#elif defined __i386__
    return (void *)context->uc_mcontext.gregs[REG_EIP];
#elif defined __aarch64__
    return (void *)context->uc_mcontext.pc;
#else
    (void)context;
    return NULL;
#endif
}

/* The interrupted instruction and the calls that led to it. Returns their number. */
__attribute__((noinline)) static int unwind(void **stack, void *instruction)
{
    void *frames[OWN_FRAMES + DEEPEST];
    int count = __backtrace ? __backtrace(frames, OWN_FRAMES + DEEPEST) : 0, depth = 0;
    /* First come this function, the handler and the kernel's return from it. A sanitizer may add to them. */
    int first = instruction ? 0 : 3;
    while (instruction && first < count && frames[first] != instruction)
        first++;
    for (; first + depth < count && depth < DEEPEST; depth++)
        stack[depth] = frames[first + depth];
    if (!depth && instruction)
        stack[depth++] = instruction;
    return depth;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    if (info->si_code != SI_TIMER)
        return;
    int saved = errno;
    void *stack[DEEPEST];
    uint64_t words[1 + COUNTERS + DEEPEST] = {0}, time = now(CLOCK_THREAD_CPUTIME_ID), count;
    words[0] = time - last_time;
    last_time = time;
    for (int number = 0; number < COUNTERS; number++)
        if (is_ours(number) && syscall(SYS_read, counters[number].descriptor, &count, sizeof count) > 0) {
            words[1 + number] = count - counters[number].last;
            counters[number].last = count;
        }
    int depth = unwind(stack, interrupted_at(context));
    cover(stack, depth);
    for (int at = 0; at < depth; at++)
        words[1 + COUNTERS + at] = (uintptr_t)stack[at];
    append(SAMPLE, words, (size_t)(1 + COUNTERS + depth) * sizeof *words);
    errno = saved;
}

static void close_counters(void)
{
    for (int number = 0; number < COUNTERS; number++) {
        if (is_ours(number))
            syscall(SYS_close, counters[number].descriptor);
        counters[number].id = counters[number].last = 0;
    }
}

static void open_counters(void)
{
    for (int number = 0; number < COUNTERS; number++) {
        struct counter_settings event = {.size = sizeof event, .exclude_kernel = 1, .exclude_hypervisor = 1};
        event.type = (uint32_t)header->events[number].type;
        event.config = header->events[number].config;
        int opened = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, COUNTER_CLOEXEC);
        if (opened < 0)
            continue;
        /* Out of the way of the numbers that the program expects to get. */
        counters[number].descriptor = (int)syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, 512);
        syscall(SYS_close, opened);
        if (!syscall(SYS_ioctl, counters[number].descriptor, COUNTER_ID, &counters[number].id))
            __atomic_fetch_or(&header->opened, 1 << number, __ATOMIC_RELAXED);
    }
}

static void start_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    struct timespec period = {(time_t)(header->period / 1000000000), (long)(header->period % 1000000000)};
    struct itimerspec setting = {period, period};
    unsigned long tick[_NSIG / 8 / sizeof(long)] = {1UL << (TICK - 1)};
    int saved = errno;
    /* The C libraries disagree on this member's name, but it is the first of the union after `sigev_notify`. */
    *(&event.sigev_notify + 1) = (int)syscall(SYS_gettid);
    open_counters();
    last_time = now(CLOCK_THREAD_CPUTIME_ID);
    append(THREAD_START, &last_time, 0);
    pthread_setspecific(ending, header);
    if (!syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        syscall(SYS_timer_settime, timer, 0, &setting, NULL);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, tick, NULL, sizeof tick);
    errno = saved;
}

static void end_thread(void *unused)
{
    (void)unused;
    if (timer >= 0)
        syscall(SYS_timer_delete, timer);
    timer = -1;
    close_counters();
    append(THREAD_END, &last_time, 0);
}

static void after_fork(void)
{
    range_count = ranges_are_busy = 0;
    timer = -1;
    close_counters();
    start_thread();
}

static struct start enter_thread(void *given)
{
    struct start start = *(struct start *)given;
    release(given);
    start_thread();
    return start;
}

static void *run_thread(void *given)
{
    struct start start = enter_thread(given);
    return start.routine(start.argument);
}

static int run_c11_thread(void *given)
{
    struct start start = enter_thread(given);
    return start.c11_routine(start.argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *settings, void *(*routine)(void *), void *argument)
{
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = header ? allocate(sizeof *start) : NULL;
    if (!start)
        return create(thread, settings, routine, argument);
    *start = (struct start){routine, NULL, argument};
    int failure = create(thread, settings, run_thread, start);
    if (failure)
        release(start);
    return failure;
}

/* The C libraries start C11's threads without calling `pthread_create` by that name. Success is 0 in both. */
EXPORTED int thrd_create(void *thread, int (*routine)(void *), void *argument)
{
    int (*create)(void *, int (*)(void *), void *) = dlsym(RTLD_NEXT, "thrd_create");
    struct start *start = header ? allocate(sizeof *start) : NULL;
    if (!start)
        return create(thread, routine, argument);
    *start = (struct start){NULL, routine, argument};
    int failure = create(thread, run_c11_thread, start);
    if (failure)
        release(start);
    return failure;
}

/* The next library may come to lie at the same addresses. */
EXPORTED int dlclose(void *library)
{
    int (*close_library)(void *) = dlsym(RTLD_NEXT, "dlclose");
    int failure = close_library(library);
    __atomic_store_n(&ranges_are_stale, 1, __ATOMIC_RELAXED);
    return failure;
}

static void follow_forks(void)
{
    if (__register_atfork)
        __register_atfork(NULL, NULL, after_fork, NULL);
    else {
        int (*at_fork)(void (*)(void), void (*)(void), void (*)(void)) = dlsym(RTLD_DEFAULT, "pthread_atfork");
        at_fork(NULL, NULL, after_fork);
    }
}

__attribute__((constructor)) static void start_process(void)
{
    const char *path = getenv("PACE_PROFILE_LOG");
    int saved = errno, file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    off_t size = file >= 0 ? lseek(file, 0, SEEK_END) : 0;
    void *mapped = MAP_FAILED, *frame;
    if (size > 0 && (capacity = (size_t)size) > sizeof *header)
        mapped = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (mapped != MAP_FAILED && !pthread_key_create(&ending, end_thread)) {
        /* The first call loads the unwinder, which a signal handler must not do. */
        int unwinds = __backtrace && __backtrace(&frame, 1);
        allocate = dlsym(RTLD_NEXT, "malloc");
        release = dlsym(RTLD_NEXT, "free");
        header = mapped;
        if (!unwinds)
            append(NO_UNWINDER, &frame, 0);
        sigaction(TICK, &action, NULL);
        follow_forks();
        start_thread();
    }
    errno = saved;
}
