/* This file binds the job's threads to its cores, and hides that from the program.

   The size of a team often follows from the affinity mask, and a result may follow from that size. So the program and
   its children must see the mask that they would have had. A program that sets its own affinity is not bound any more. */
#include "share.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static cores allowed, pinned, main_mask;
static int is_known, is_pinned, is_own_master, is_suspended;
static nlink_t threads_pinned;
/* This is the process once it has been pinned. No thread is bound anew while any is starting a program. */
static pid_t pinned_process;
static int released_threads;
/* These are the team's threads by their numbers. Linux may leave two of them on one core while another core idles. */
static pid_t members[MOST_CORES];
static int has_new_members;
static enum layout layout;
/* The program came with the usual scheduling policy. */
static int may_batch;
PER_THREAD pid_t own_thread;

static int is_same(const cores *a, const cores *b)
{
    return !memcmp(a, b, sizeof *a);
}

static void bind_thread(long thread, const cores *set)
{
    syscall(SYS_sched_setaffinity, thread, sizeof *set, set);
}

/* A thread that is woken under SCHED_BATCH lets the waker finish its part, which saves switches between the two. */
static void set_batch(long thread, int is_batch)
{
    if (may_batch && syscall(SYS_sched_getscheduler, thread) == (is_batch ? SCHED_OTHER : SCHED_BATCH))
        syscall(SYS_sched_setscheduler, thread, is_batch ? SCHED_BATCH : SCHED_OTHER, &(struct sched_param){0});
}

static void free_own_thread(void)
{
    bind_thread(0, &allowed);
    set_batch(0, 0);
}

const cores *allowed_cores(void)
{
    if (!is_known) {
        syscall(SYS_sched_getaffinity, 0, sizeof allowed, &allowed);
        may_batch = syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER;
    }
    is_known = 1;
    return &allowed;
}

/* Calls the function for each thread, and returns the sum. It allocates nothing, since a signal may have come first. */
static int64_t for_threads(int64_t (*visit)(int folder, const char *name))
{
    char entries[2048] __attribute__((aligned(8)));
    int64_t sum = 0;
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long got; folder >= 0 && (got = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + got; entry = (void *)((char *)entry + entry->d_reclen))
            sum += *entry->d_name == '.' ? 0 : visit(folder, entry->d_name);
    if (folder >= 0)
        close(folder);
    return sum;
}

void note_member(int number)
{
    own_thread = own_thread ? own_thread : (pid_t)syscall(SYS_gettid);
    if (number < MOST_CORES && members[number] != own_thread)
        members[number] = own_thread, has_new_members = 1;
}

/* The team's threads take the pinned processors in hwloc's order, so that neighbours in the team are near. */
static cores mask_for(pid_t thread)
{
    cores own = {{0}};
    for (int at = 0, number = 0; layout == SPREAD && at < settings.order.count; at++)
        if (has(&pinned, settings.order.processors[at]) && members[number++] == thread) {
            add(&own, settings.order.processors[at]);
            return own;
        }
    return pinned;
}

static int is_member(pid_t thread)
{
    for (int number = 0; number < MOST_CORES; number++)
        if (members[number] == thread)
            return 1;
    return 0;
}

static int64_t bind_named(int folder, const char *name)
{
    pid_t thread = (pid_t)next_number(&name);
    cores mask = mask_for(thread);
    (void)folder;
    bind_thread(thread, &mask);
    set_batch(thread, layout == CROWDED && is_member(thread));
    main_mask = thread == getpid() ? mask : main_mask;
    return 1;
}

static void bind_all(void)
{
    has_new_members = 0;
    threads_pinned = (nlink_t)for_threads(bind_named);
}

/* If the main thread's mask is not the one that was left there, the user has changed it, and that one now holds. */
static void notice_new_mask(void)
{
    cores actual = {{0}};
    if (is_own_master || is_suspended || released_threads || syscall(SYS_sched_getaffinity, getpid(), sizeof actual, &actual) < 0 ||
        is_same(&actual, is_pinned ? &main_mask : &allowed))
        return;
    allowed = pinned = actual;
    layout = LOOSE;
    if (is_pinned)
        bind_all();
    is_pinned = 0;
}

void pin(const cores *set, enum layout wanted)
{
    int is_wanted = set && !is_own_master && !is_suspended && !released_threads;
    if (is_wanted ? is_pinned && is_same(set, &pinned) && wanted == layout : !is_pinned)
        return;
    notice_new_mask();
    pinned = allowed;
    for (int word = 0; is_wanted && word < WORDS; word++)
        pinned.words[word] &= set->words[word];
    pinned = size_of(&pinned) ? pinned : allowed;
    layout = is_wanted ? wanted : LOOSE;
    pinned_process = getpid();
    is_pinned = 1;
    bind_all();
    is_pinned = is_wanted;
}

/* A new thread has the mask of its maker, or under LLVM's runtime the first one. The folder has two links of its own. */
void check_binding(void)
{
    struct stat status;
    notice_new_mask();
    if (is_pinned && !released_threads && (has_new_members || (!stat("/proc/self/task", &status) && status.st_nlink != threads_pinned + 2)))
        bind_all();
}

void unpin_child(void)
{
    if (pinned_process && !is_own_master)
        free_own_thread();
    is_pinned = own_thread = pinned_process = released_threads = 0;
}

/* The child of a vfork shares this memory, but the monitor does not bind it. */
int release_thread(void)
{
    if (!pinned_process || is_own_master)
        return 0;
    int is_job = pinned_process == getpid() && lock_job_in_time();
    if (is_job) {
        notice_new_mask();
        __atomic_fetch_add(&released_threads, 1, __ATOMIC_RELAXED);
        unlock_job();
    }
    free_own_thread();
    return is_job;
}

void reclaim_thread(void)
{
    has_new_members = 1;
    __atomic_fetch_sub(&released_threads, 1, __ATOMIC_RELEASE);
}

static int64_t queued_named(int folder, const char *name)
{
    char path[300];
    snprintf(path, sizeof path, "%s/schedstat", name);
    return time_in_queue(folder, path);
}

int64_t queued_time(void)
{
    return for_threads(queued_named);
}

static int is_own(pid_t thread)
{
    return !thread || !syscall(SYS_tgkill, getpid(), thread, 0);
}

/* The thread may have been pinned during the call, even if it is no longer. */
static int disguised(int failure, size_t size, cpu_set_t *set)
{
    if (!failure && pinned_process && !is_own_master) {
        memset(set, 0, size);
        memcpy(set, &allowed, size < sizeof allowed ? size : sizeof allowed);
    }
    return failure;
}

EXPORTED int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *set)
{
    allowed_cores();
    int failure = NEXT(sched_getaffinity)(thread, size, set);
    return failure || !is_own(thread) ? failure : disguised(failure, size, set);
}

EXPORTED int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set)
{
    allowed_cores();
    return disguised(NEXT(pthread_getaffinity_np)(thread, size, set), size, set);
}

void yield_to_program(void)
{
    if (is_own_master)
        return;
    allowed_cores();
    lock_job();
    pin(NULL, LOOSE);
    is_own_master = 1;
    unlock_job();
}

/* LLVM's runtime calls this as it starts. It will read the mask by a direct system call, and must find the whole one. */
EXPORTED void *ompt_start_tool(unsigned version, const char *runtime)
{
    __typeof__(ompt_start_tool) *next = NEXT(ompt_start_tool);
    allowed_cores();
    lock_job();
    pin(NULL, LOOSE);
    is_suspended = 1;
    unlock_job();
    return next ? next(version, runtime) : NULL;
}

void resume_binding(void)
{
    if (is_suspended)
        is_suspended = 0;
}

EXPORTED int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *set)
{
    if (is_own(thread))
        yield_to_program();
    return NEXT(sched_setaffinity)(thread, size, set);
}

EXPORTED int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set)
{
    yield_to_program();
    return NEXT(pthread_setaffinity_np)(thread, size, set);
}

EXPORTED int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t size, const cpu_set_t *set)
{
    yield_to_program();
    return NEXT(pthread_attr_setaffinity_np)(attributes, size, set);
}
