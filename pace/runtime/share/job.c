/* This file makes the process a job: it asks for cores, follows the grant, and watches for symptoms.

   The first parallel region starts a monitor thread, which renews the request. The thread that runs the regions does so
   itself only where a long serial phase starts or ends. Whenever the table cannot be had, the job runs as a plain one. */
#include "share.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The monitor wakes so often among other jobs and when alone or paused, and judges symptoms over windows of the third length. */
enum { TICK = 20 * MILLISECOND, LONE_TICK = 100 * MILLISECOND, WINDOW = 190 * MILLISECOND };
/* A job claims its cores before its next region is due, so that jobs of a lower priority can finish theirs. It does so
   by at most the first time, and gives them up again if the region is late by the second. */
enum { MOST_LEAD = 8 * MILLISECOND, GRACE = 2 * MILLISECOND };
/* A job cannot be paused once it has gone without a barrier for the first time, and for the second after a signal. */
enum { LONG_STRETCH = 1000 * MILLISECOND, RESPITE = 200 * MILLISECOND };
enum { CLOSE_RANGE = 436, CLOSE_RANGE_UNSHARES = 2 };

extern int omp_get_level(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

struct settings settings;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t main_thread;
static struct request request;
static pid_t process;
static pthread_t monitor_thread;
static int is_monitored, is_ending;
/* The ranks of an MPI job wait for each other, so none of them may be paused. */
static int is_rank;
static struct survey survey;

/* This is the grant as the job follows it. `turn` is 0 while the job is paused. */
static int turn = 1, mode, granted_count, is_disturbed, is_waiting;

/* This is where the program is. In a serial phase it needs `serial_width` cores, which is -1 otherwise. */
static int is_in_region, serial_width = -1;
/* So many threads want a core, if that may be more than the program's place would say. */
static int runnable;
static uint64_t visits;
static int64_t due, silence, signalled;
static struct visit visit;

/* Returns whether the process runs under `pace run`. */
static int read_settings(void)
{
    const char *text = getenv("PACE_RUN");
    if (!text)
        return 0;
    for (int64_t *number = &settings.root; number <= &settings.useful_threads; number++)
        *number = next_number(&text);
    for (int at = 0; at < STATES * OBJECTIVES; at++)
        settings.weights[at / OBJECTIVES][at % OBJECTIVES] = (uint8_t)next_number(&text);
    for (struct order *order = &settings.order; order->count < MOST_CORES && *text == ' ' && '0' <= text[1] && text[1] <= '9';)
        order->processors[order->count++] = (int32_t)((uint64_t)next_number(&text) % MOST_CORES);
    return *text == ' ' && snprintf(settings.path, sizeof settings.path, "%s", text + 1) > 0;
}

void lock_job(void)
{
    pthread_mutex_lock(&mutex);
}

int lock_job_in_time(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    return !pthread_mutex_timedlock(&mutex, &limit);
}

void unlock_job(void)
{
    pthread_mutex_unlock(&mutex);
}

static void follow(const struct job *entry)
{
    int had_cores = mode == PAUSED ? request.team : granted_count;
    mode = survey.jobs ? entry->mode : FREE;
    granted_count = !survey.jobs || mode == IDLE ? 0 : entry->count ? entry->count : 1;
    /* Spinning only pays while every thread has a core to itself. */
    int has_room = mode == PLACED && granted_count >= request.team;
    set_spinning(is_disturbed ? NOT_AT_ALL : mode == FREE ? AS_ASKED : has_room || mode == IDLE ? BRIEFLY : NOT_AT_ALL);
    enum layout layout = granted_count < request.team ? CROWDED : has_room && !is_disturbed && runnable <= request.team ? SPREAD : LOOSE;
    /* A paused team will most likely go on where it was. A crowded one gets to its next barrier sooner if it is let go. */
    if (mode != PAUSED || had_cores < request.team)
        pin(mode == PLACED || mode == SHARING ? &entry->granted : NULL, layout);
    if (!__atomic_exchange_n(&turn, mode != PAUSED, __ATOMIC_RELEASE) && mode != PAUSED)
        syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* Returns the time from which the job claims its cores for the region that is due, or 0. */
static int64_t claim_time(void)
{
    int64_t lead = (int64_t)survey.grain + MILLISECOND / 2;
    return due && survey.grain > 0 ? due - (lead < MOST_LEAD ? lead : MOST_LEAD) : 0;
}

/* The caller holds the mutex. */
static void renew(void)
{
    struct job entry;
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    int is_serial = serial_width >= 0 && !(claim_time() && now >= claim_time() && now < due + GRACE);
    request.can_pause = serial_width < 0 && !is_rank && silence < LONG_STRETCH && now - signalled > RESPITE;
    describe_speeds(&request, silence, survey.may_all_pause);
    describe_remaining(&request);
    request.beat = now;
    request.allowed = *allowed_cores();
    request.is_running = !is_waiting || turn;
    request.width = is_serial ? serial_width : request.team;
    if (is_serial || runnable > request.width)
        assume_speeds(&request);
    request.width = runnable > request.width ? runnable : request.width;
    survey = transact(is_ending ? NULL : &request, &entry);
    follow(&entry);
}

/* A job may have other threads than its team's: those of nested regions, or of a library in a phase that seems serial.
   Only a count over the last tick tells of that phase alone. */
static void count_runnable(int64_t now, int64_t queued)
{
    static int64_t then, before;
    int64_t wanted = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) + queued;
    int count = (int)((wanted - before + (now - then) / 3) / (now - then));
    runnable = count > 1 && (count > request.team || now - then < 2 * TICK) ? (count < MOST_CORES ? count : MOST_CORES) : 0;
    then = now, before = wanted;
}

/* Returns the nanoseconds for which the job's processors have been busy. */
static int64_t busy_time(void)
{
    static char lines[MOST_CORES * 128];
    int64_t ticks = 0;
    int file = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    ssize_t got = read(file, lines, sizeof lines - 1);
    close(file);
    lines[got > 0 ? got : 0] = 0;
    for (const char *text = lines; (text = strstr(text, "\ncpu"));) {
        text += 4;
        int64_t core = next_number(&text);
        /* The fourth and fifth of these columns are idle time. */
        for (int column = 0; column < 7 && core < MOST_CORES && has(&request.allowed, (int)core); column++)
            ticks += next_number(&text) * (column != 3 && column != 4);
    }
    return ticks * (1000 * MILLISECOND / sysconf(_SC_CLK_TCK));
}

/* The monitor keeps these sums over a window. */
struct window {
    int64_t start, busy, queued, progress;
    double jobs_time;
    int disturbed_windows;
};

/* Interference is other programs' work on the job's processors, for which its threads have to queue. */
static void judge(struct window *window, int64_t now, int64_t queued, int is_idle)
{
    int64_t period, busy = busy_time(), length = now - window->start;
    int is_crowded = (double)(busy - window->busy) - window->jobs_time > 0.3 * (double)length && queued - window->queued > length / 8;
    window->disturbed_windows = window->busy && is_crowded ? window->disturbed_windows + 1 : 0;
    is_disturbed = window->disturbed_windows > 0;
    int symptoms = judge_window(&period), still = (int)((now - window->progress) / MILLISECOND);
    /* A serial phase that computes is no stall, however long it is. */
    if (period && still > 1000 && still > 8 * period / MILLISECOND && (is_in_region || is_idle))
        symptoms = STALL;
    request.symptoms = window->disturbed_windows >= 2 ? (symptoms & ~SLOWDOWN) | INTERFERENCE : symptoms;
    *window = (struct window){now, busy, queued, window->progress, 0, window->disturbed_windows};
}

static void *monitor(void *unused)
{
    load_history();
    /* With descriptors of its own, the thread can neither take a number that the program expects nor keep one open. It
       must then open no stream, since `exit` would use that stream's number among the program's descriptors.
       ThreadSanitizer would mistake the two threads' descriptors for each other. */
    if (!__tsan_init)
        syscall(CLOSE_RANGE, 0, ~0U, CLOSE_RANGE_UNSHARES);
    int64_t then = nanoseconds(CLOCK_MONOTONIC), cpu = 0;
    struct window window = {.start = then, .progress = then};
    for (uint64_t seen = 0; !is_ending;) {
        int64_t now = nanoseconds(CLOCK_MONOTONIC);
        lock_job();
        if (now - then >= TICK * 3 / 4) {
            int64_t used = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;
            int is_still = visits == seen && !is_waiting, is_idle = used < (now - then) / 40;
            /* A serial phase that was not foreseen shows as a tick without a region. */
            if (is_still && (!due || now > due + GRACE))
                serial_width = is_idle ? 0 : is_in_region ? -1 : 1;
            else if (is_in_region)
                serial_width = -1;
            silence = is_still && is_in_region ? silence + now - then : 0;
            window.progress = is_still ? window.progress : now;
            window.jobs_time += survey.usage * (double)(now - then);
            int is_judged = now - window.start >= WINDOW;
            if (is_judged || (is_still && !is_idle && serial_width >= 0 && survey.jobs > 1)) {
                int64_t queued = queued_time();
                count_runnable(now, queued);
                if (is_judged)
                    judge(&window, now, queued, is_idle);
            } else if (is_idle)
                runnable = 0;
            seen = visits, then = now, cpu += used;
            check_binding();
        }
        renew();
        int64_t timeout = survey.jobs == 1 || (is_waiting && !turn) ? LONE_TICK : TICK;
        int64_t event = now < claim_time() ? claim_time() : claim_time() ? due + GRACE : 0;
        timeout = event > now && event - now < timeout ? event - now : timeout;
        unlock_job();
        await_change(timeout);
    }
    lock_job();
    renew();
    unlock_job();
    return unused;
}

static void introduce(void)
{
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    process = getpid();
    request = (struct request){process, nanoseconds(CLOCK_MONOTONIC), 0, *allowed_cores(), settings.group, settings.quota,
                               (int32_t)settings.priority, .width = 1, .team = 1, .remaining = 1};
    assume_speeds(&request);
    memcpy(request.weights, settings.weights, sizeof request.weights);
    (void)!read(file, request.command, sizeof request.command - 1);
    close(file);
}

/* The monitor must get none of the program's signals. */
static void start_monitor(void)
{
    sigset_t all, old;
    is_monitored = 1;
    is_rank = getenv("PMIX_RANK") || getenv("PMI_RANK");
    introduce();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (pthread_create(&monitor_thread, NULL, monitor, NULL))
        is_ending = 1;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void announce(int width, int64_t next_region)
{
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    lock_job();
    if (!is_monitored)
        start_monitor();
    serial_width = width;
    due = next_region;
    /* A job alone has nobody to tell. */
    if (survey.jobs != 1 || mode != FREE)
        renew();
    unlock_job();
    pthread_setcancelstate(cancelling, NULL);
}

static int cores_to_itself(void)
{
    return is_disturbed || (mode != FREE && mode != PLACED) ? 0 : granted_count;
}

/* The limit is for a monitor that has failed. A signal's handler may have asked the program to save its work and end. */
static void await_turn(void)
{
    if (nanoseconds(CLOCK_MONOTONIC) - signalled < RESPITE)
        return;
    is_waiting = 1;
    announce(serial_width, due);
    errno = 0;
    for (int rounds = 0; rounds < 50 && errno != EINTR && !__atomic_load_n(&turn, __ATOMIC_ACQUIRE); rounds++)
        syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 100 * MILLISECOND}, NULL, 0);
    if (errno == EINTR)
        signalled = nanoseconds(CLOCK_MONOTONIC);
    turn = 1;
    is_waiting = 0;
    forget_gap();
}

struct visit *enter_region(const void *code, int team, enum resizing may_resize)
{
    if (!*settings.path || is_ending || team < 2 || __atomic_exchange_n(&is_in_region, 1, __ATOMIC_ACQUIRE))
        return NULL;
    KEEP_STATE;
    visit = (struct visit){.may_resize = may_resize, .team = team < MOST_CORES ? team : MOST_CORES, .threads = team};
    visits++;
    end_phase();
    expect_region(&visit, code);
    if (!is_monitored || serial_width >= 0)
        announce(-1, 0);
    if (!turn)
        await_turn();
    if (may_resize && mode != FREE && granted_count && granted_count < team)
        visit.threads = granted_count == 1 || may_resize == ANY_SIZE ? granted_count : team;
    begin_visit(&visit, cores_to_itself());
    return &visit;
}

void reach_barrier(void)
{
    if (turn)
        return;
    KEEP_STATE;
    end_visit(&visit, 0);
    visit.is_timed = 0;
    await_turn();
}

void pass_barrier(const void *code)
{
    KEEP_STATE;
    visits++;
    end_visit(&visit, cores_to_itself());
    expect_region(&visit, code);
    begin_visit(&visit, cores_to_itself());
}

void leave_region(void)
{
    KEEP_STATE;
    int will_sleep = 0;
    end_visit(&visit, cores_to_itself());
    note_balance(&visit);
    int64_t next_region = survey.jobs > 1 ? expect_phase(&visit, &will_sleep) : 0;
    if (next_region && (will_sleep || granted_count > 1))
        announce(!will_sleep, next_region);
    __atomic_store_n(&is_in_region, 0, __ATOMIC_RELEASE);
}

/* The child has none of the other threads, and becomes a job of its own with its first region. */
static void after_fork(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_monitored = is_in_region = is_disturbed = is_waiting = runnable = survey.jobs = process = 0;
    turn = 1;
    mode = FREE;
    pthread_setspecific(main_thread, &main_thread);
    unpin_child();
}

/* Once the main thread has ended, the monitor must not be the last: it would run `exit`, without the program's files. */
static void stop_monitor(void *unused)
{
    (void)unused;
    lock_job();
    int is_alive = is_monitored && !is_ending;
    is_ending = 1;
    unlock_job();
    wake_all();
    if (is_alive)
        pthread_join(monitor_thread, NULL);
}

__attribute__((constructor)) static void start_job(void)
{
    KEEP_STATE;
    struct job entry;
    allowed_cores();
    if (read_settings() && !pthread_key_create(&main_thread, stop_monitor)) {
        pthread_setspecific(main_thread, &main_thread);
        call_in_children(after_fork);
        /* Whatever has a runtime will be a job, and is left a core while it gets ready. */
        if ((settings.root == getpid() || omp_get_level) && !is_monitored) {
            introduce();
            transact(&request, &entry);
        }
    }
}

__attribute__((destructor)) static void end_job(void)
{
    KEEP_STATE;
    int has_monitor = !__atomic_exchange_n(&is_ending, 1, __ATOMIC_RELAXED) && is_monitored;
    if (process != getpid() || !lock_job_in_time())
        return;
    if (has_monitor)
        pthread_detach(monitor_thread);
    renew();
    unlock_job();
    if (is_monitored)
        save_history();
}
