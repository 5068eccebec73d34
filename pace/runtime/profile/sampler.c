/* The library that `pace profile` preloads. It samples each thread's call stack by that thread's CPU time.

   Records go to a file that every process on the host maps, so they survive a crash, a kill and exec, and no
   descriptor has to stay open. pace/runtime/profile/log.py reads them, and describes their layout.

   A run may mix programs for glibc and for musl, whose loader takes glibc's libraries to mean itself. So one build
   serves both: it needs only the symbols that both have, and no header of the kernel.

   A sanitizer replaces functions of the C library with ones that may not run in a signal handler, or in a thread that
   it has not yet set up. So code that runs there makes its system calls directly. */
#include "sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

/* Ignored by default, so a program that resets its handlers only ends the sampling. */
#define TICK SIGURG
#define COUNTER_ID _IOR('$', 7, uint64_t *)

enum { COUNTERS = 4, DEEPEST = 128, OWN_FRAMES = 8, MOST_RANGES = 1024, MOST_TIMERS = 4096, COUNTER_CLOEXEC = 8 };
enum { SAMPLE = 1, MAPPING, THREAD_START, THREAD_END, NO_UNWINDER, LOCK_WAIT };

/* Only glibc has this. Sanitizers replace `backtrace` with a function that allocates, but leave this name alone. */
extern int __backtrace(void **, int) __attribute__((weak));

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
    char host[72];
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
/* Each entry is 0, or 1 more than the number of a thread's timer. They stand still while the program handles TICK. */
static int timers[MOST_TIMERS], is_tick_taken;

PER_THREAD int *timer;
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

/* The last argument has the weight and the counters, and room for the stack after them. */
static void append_stack(uint32_t kind, void *const *stack, int depth, uint64_t *words)
{
    cover(stack, depth);
    for (int at = 0; at < depth; at++)
        words[1 + COUNTERS + at] = (uintptr_t)stack[at];
    append(kind, words, (size_t)(1 + COUNTERS + depth) * sizeof *words);
}

void blame_caller(uint64_t waited, void *return_address)
{
    void *stack[DEEPEST];
    uint64_t words[1 + COUNTERS + DEEPEST] = {waited};
    int saved = errno;
    if (header) {
        int depth = unwind(stack, return_address);
        stack[0] = (char *)return_address - 1;
        append_stack(LOCK_WAIT, stack, depth, words);
    }
    errno = saved;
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
    append_stack(SAMPLE, stack, depth, words);
    if ((words[0] = take_lock_waits(now(CLOCK_MONOTONIC))))
        append_stack(LOCK_WAIT, stack, depth, words);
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

static void set_timer(int number)
{
    uint64_t period = __atomic_load_n(&is_tick_taken, __ATOMIC_SEQ_CST) ? 0 : header->period;
    struct timespec interval = {(time_t)(period / 1000000000), (long)(period % 1000000000)};
    struct itimerspec setting = {interval, interval};
    syscall(SYS_timer_settime, number, 0, &setting, NULL);
}

static void start_timer(struct sigevent *event)
{
    int number;
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, event, &number))
        return;
    for (int *entry = timers; entry < timers + MOST_TIMERS; entry++)
        if (__sync_bool_compare_and_swap(entry, 0, number + 1)) {
            timer = entry;
            set_timer(number);
            return;
        }
    syscall(SYS_timer_delete, number);
}

/* A program that handles the signal itself must get no tick. mpirun, for one, would forward each to all ranks.
   Resetting the handler changes nothing here, since the child of a vfork does that in its parent's memory. */
static void note_handler(int signal, void *handler)
{
    int saved = errno;
    if (signal != TICK || !header || handler == (void *)SIG_DFL || handler == (void *)SIG_IGN)
        return;
    __atomic_store_n(&is_tick_taken, handler != (void *)on_tick, __ATOMIC_SEQ_CST);
    for (int at = 0, entry; at < MOST_TIMERS; at++)
        if ((entry = __atomic_load_n(&timers[at], __ATOMIC_SEQ_CST)))
            set_timer(entry - 1);
    errno = saved;
}

EXPORTED int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (action)
        note_handler(signal, (void *)action->sa_handler);
    return NEXT(sigaction)(signal, action, old);
}

/* Under a strict standard of C, glibc's header gives `signal` the second name. */
#define SETS_HANDLER(name) \
    EXPORTED sighandler_t name(int number, sighandler_t handler) \
    { \
        note_handler(number, (void *)handler); \
        return NEXT(name)(number, handler); \
    }

SETS_HANDLER(signal)
SETS_HANDLER(__sysv_signal)

static void start_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    unsigned long tick[_NSIG / 8 / sizeof(long)] = {1UL << (TICK - 1)};
    int saved = errno;
    /* The C libraries disagree on this member's name, but it is the first of the union after `sigev_notify`. */
    *(&event.sigev_notify + 1) = (int)syscall(SYS_gettid);
    open_counters();
    last_time = now(CLOCK_THREAD_CPUTIME_ID);
    append(THREAD_START, &last_time, 0);
    pthread_setspecific(ending, header);
    start_timer(&event);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, tick, NULL, sizeof tick);
    errno = saved;
}

static void end_thread(void *unused)
{
    (void)unused;
    if (timer)
        syscall(SYS_timer_delete, __atomic_exchange_n(timer, 0, __ATOMIC_SEQ_CST) - 1);
    timer = NULL;
    close_counters();
    append(THREAD_END, &last_time, 0);
}

static void after_fork(void)
{
    range_count = ranges_are_busy = 0;
    timer = NULL;
    for (int at = 0; at < MOST_TIMERS; at++)
        ((volatile int *)timers)[at] = 0;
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
    int failure = NEXT(dlclose)(library);
    forget_unloaded();
    __atomic_store_n(&ranges_are_stale, 1, __ATOMIC_RELAXED);
    return failure;
}

/* Hosts cannot share a mapping of a file. So the first process on each further host makes a smaller log beside it. */
static int open_log(const char *path)
{
    struct header first;
    struct utsname system;
    char own_path[4200];
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (read(file, &first, sizeof first) != sizeof first || uname(&system) || !strcmp(first.host, system.nodename))
        return file;
    off_t size = lseek(file, 0, SEEK_END) / 4;
    close(file);
    snprintf(own_path, sizeof own_path, "%s-host.%s", path, system.nodename);
    file = open(own_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    first.used = first.opened = first.dropped = 0;
    strcpy(first.host, system.nodename);
    flock(file, LOCK_EX);
    if (!lseek(file, 0, SEEK_END) && (posix_fallocate(file, 0, size) || pwrite(file, &first, sizeof first, 0) < 0))
        (void)!ftruncate(file, 0);
    flock(file, LOCK_UN);
    return file;
}

__attribute__((constructor)) static void start_process(void)
{
    const char *path = getenv("PACE_PROFILE_LOG");
    int saved = errno, file = path ? open_log(path) : -1;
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
        sigaction(TICK, &action, NULL);
        header = mapped;
        if (!unwinds)
            append(NO_UNWINDER, &frame, 0);
        call_in_children(after_fork);
        start_thread();
    }
    errno = saved;
}
