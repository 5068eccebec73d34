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

static cores allowed, pinned;
static int is_known, is_pinned, is_own_master;
static nlink_t threads_pinned;

static int is_same(const cores *a, const cores *b)
{
    return !memcmp(a, b, sizeof *a);
}

static void bind_thread(long thread, const cores *set)
{
    syscall(SYS_sched_setaffinity, thread, sizeof *set, set);
}

const cores *allowed_cores(void)
{
    struct job job;
    if (is_known)
        return &allowed;
    is_known = 1;
    syscall(SYS_sched_getaffinity, 0, sizeof allowed, &allowed);
    if (!read_settings() || size_of(&allowed) >= settings.processors || !(look_up(getpid(), &job) || look_up(getppid(), &job)))
        return &allowed;
    if (job.request.beat && (is_same(&allowed, &job.granted) || is_same(&allowed, &job.earlier))) {
        allowed = job.request.allowed;
        bind_thread(0, &allowed);
    }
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

static int64_t bind_named(int folder, const char *name)
{
    (void)folder;
    bind_thread(next_number(&name), &pinned);
    return 1;
}

/* If the main thread's mask is not the one that was left there, the user has changed it, and that one now holds. */
static void notice_new_mask(void)
{
    cores actual = {{0}};
    if (is_own_master || !settings.may_pin || syscall(SYS_sched_getaffinity, getpid(), sizeof actual, &actual) < 0 ||
        is_same(&actual, is_pinned ? &pinned : &allowed))
        return;
    allowed = pinned = actual;
    if (is_pinned)
        for_threads(bind_named);
    is_pinned = 0;
}

void pin(const cores *set)
{
    int is_wanted = set && settings.may_pin && !is_own_master;
    if (is_wanted ? is_pinned && is_same(set, &pinned) : !is_pinned)
        return;
    notice_new_mask();
    pinned = allowed;
    for (int word = 0; is_wanted && word < WORDS; word++)
        pinned.words[word] &= set->words[word];
    pinned = size_of(&pinned) ? pinned : allowed;
    is_pinned = 1;
    threads_pinned = (nlink_t)for_threads(bind_named);
    is_pinned = is_wanted;
}

/* LLVM's runtime gives each new thread the mask with which the process started. The folder has two links of its own. */
void check_binding(void)
{
    struct stat status;
    notice_new_mask();
    if (is_pinned && !stat("/proc/self/task", &status) && status.st_nlink != threads_pinned + 2)
        threads_pinned = (nlink_t)for_threads(bind_named);
}

void unpin_child(void)
{
    if (is_pinned)
        bind_thread(0, &allowed);
    is_pinned = 0;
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

static int disguised(int failure, size_t size, cpu_set_t *set)
{
    if (!failure && is_pinned) {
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

static void yield_to_program(void)
{
    allowed_cores();
    lock_job();
    pin(NULL);
    is_own_master = 1;
    unlock_job();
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
