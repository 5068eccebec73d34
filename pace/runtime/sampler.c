/* The library that `pace profile` preloads. It samples each thread's call stack by that thread's CPU time.

   Records go to a file that every process of the run maps, so they survive a crash, a kill and exec, and no
   descriptor has to stay open. pace/profile/log.py reads them, and describes their layout. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Ignored by default, so a program that resets its handlers only ends the sampling. */
#define TICK SIGURG
#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

enum { COUNTERS = 4, DEEPEST = 128, MOST_RANGES = 1024 };
enum { SAMPLE = 1, MAPPING, THREAD_START, THREAD_END };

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
    void *argument;
};

static struct header *header;
static size_t capacity;
static pthread_key_t ending;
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
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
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
    memcpy(record + 1, data, bytes);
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
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; maps >= 0 && (got = read(maps, block, sizeof block)) > 0;)
        for (ssize_t at = 0; at < got; at++) {
            if (block[at] == '\n') {
                note_mapping(line, length);
                length = 0;
            } else if (length < sizeof line)
                line[length++] = block[at];
        }
    if (maps >= 0)
        close(maps);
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
    if (!counters[number].id || ioctl(counters[number].descriptor, PERF_EVENT_IOC_ID, &id))
        return 0;
    return id == counters[number].id;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    if (info->si_code != SI_TIMER)
        return;
    int saved = errno;
    void *stack[DEEPEST + 2];
    uint64_t words[1 + COUNTERS + DEEPEST] = {0}, time = now(CLOCK_THREAD_CPUTIME_ID), count;
    words[0] = time - last_time;
    last_time = time;
    for (int number = 0; number < COUNTERS; number++)
        if (is_ours(number) && read(counters[number].descriptor, &count, sizeof count) == sizeof count) {
            words[1 + number] = count - counters[number].last;
            counters[number].last = count;
        }
    /* The first two frames are this handler and the kernel's return from it. */
    int depth = backtrace(stack, DEEPEST + 2) - 2;
    depth = depth > 0 ? depth : 0;
    cover(stack + 2, depth);
    for (int at = 0; at < depth; at++)
        words[1 + COUNTERS + at] = (uintptr_t)stack[at + 2];
    append(SAMPLE, words, (size_t)(1 + COUNTERS + depth) * sizeof *words);
    errno = saved;
}

static void close_counters(void)
{
    for (int number = 0; number < COUNTERS; number++) {
        if (is_ours(number))
            close(counters[number].descriptor);
        counters[number].id = counters[number].last = 0;
    }
}

static void open_counters(void)
{
    for (int number = 0; number < COUNTERS; number++) {
        struct perf_event_attr event = {.size = sizeof event, .exclude_kernel = 1, .exclude_hv = 1};
        event.type = (uint32_t)header->events[number].type;
        event.config = header->events[number].config;
        int opened = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (opened < 0)
            continue;
        /* Out of the way of the numbers that the program expects to get. */
        counters[number].descriptor = fcntl(opened, F_DUPFD_CLOEXEC, 512);
        close(opened);
        if (!ioctl(counters[number].descriptor, PERF_EVENT_IOC_ID, &counters[number].id))
            __atomic_fetch_or(&header->opened, 1 << number, __ATOMIC_RELAXED);
    }
}

static void start_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    struct timespec period = {(time_t)(header->period / 1000000000), (long)(header->period % 1000000000)};
    struct itimerspec setting = {period, period};
    sigset_t tick;
    int saved = errno;
    /* The C libraries disagree on this member's name, but it is the first of the union after `sigev_notify`. */
    *(&event.sigev_notify + 1) = (int)syscall(SYS_gettid);
    open_counters();
    last_time = now(CLOCK_THREAD_CPUTIME_ID);
    append(THREAD_START, &last_time, 0);
    pthread_setspecific(ending, header);
    if (!syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        syscall(SYS_timer_settime, timer, 0, &setting, NULL);
    sigemptyset(&tick);
    sigaddset(&tick, TICK);
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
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

static void *run_thread(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    start_thread();
    return start.routine(start.argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *settings, void *(*routine)(void *), void *argument)
{
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = header ? malloc(sizeof *start) : NULL;
    if (!start)
        return create(thread, settings, routine, argument);
    *start = (struct start){routine, argument};
    int failure = create(thread, settings, run_thread, start);
    if (failure)
        free(start);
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

__attribute__((constructor)) static void start_process(void)
{
    const char *path = getenv("PACE_PROFILE_LOG");
    int saved = errno, file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct stat status;
    void *mapped = MAP_FAILED, *frame;
    if (file >= 0 && !fstat(file, &status) && (capacity = (size_t)status.st_size) > sizeof *header)
        mapped = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (mapped != MAP_FAILED && !pthread_key_create(&ending, end_thread)) {
        /* The first call loads the unwinder, which a signal handler must not do. */
        backtrace(&frame, 1);
        header = mapped;
        sigaction(TICK, &action, NULL);
        pthread_atfork(NULL, NULL, after_fork);
        start_thread();
    }
    errno = saved;
}
