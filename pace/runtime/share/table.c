/* This file reads and writes the table, which is a file in shared memory.

   Nothing that happens to that file can harm a job. The lock is the kernel's, so it ends with its holder, and nobody
   waits for it long. The table is copied in and out, never used in place, and one that fails its checksum starts empty.
   Every job enters its request again with each transaction, so the table mends itself. */
#include "share.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A job is taken for stopped once it has been silent for the first time. Decisions and measurements are made so often. */
enum { SILENCE = 400 * MILLISECOND, DECISIONS = 15 * MILLISECOND, MEASUREMENTS = 18 * MILLISECOND, LOCK_TRIES = 40 };

static struct table table;
/* This maps the table's `generation`. Only the kernel reads it, so a file that has been cut short raises no signal. */
static uint32_t *bell, generation;
static ino_t bell_file;

static size_t size(void)
{
    return offsetof(struct table, jobs) + (size_t)table.count * sizeof *table.jobs;
}

static uint64_t checksum(void)
{
    uint64_t sum = TABLE_VERSION, word;
    for (size_t at = offsetof(struct table, count); at < size(); at += sizeof word) {
        memcpy(&word, (char *)&table + at, sizeof word);
        sum = (sum ^ word) * 0x100000001b3;
    }
    return sum;
}

/* Another user may have put something of their own in the table's place. */
static int open_table(struct stat *status)
{
    int file = open(settings.path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file < 0 || (!fstat(file, status) && S_ISREG(status->st_mode) && status->st_uid == geteuid() && !(status->st_mode & 077)))
        return file;
    close(file);
    return -1;
}

static int read_table(int file)
{
    ssize_t got = pread(file, &table, sizeof table, 0);
    int is_whole = got >= (ssize_t)offsetof(struct table, jobs) && table.version == TABLE_VERSION && table.count >= 0 &&
                   table.count <= MOST_JOBS && (size_t)got >= size() && table.checksum == checksum();
    if (!is_whole)
        table.count = table.decided = table.measured = 0;
    table.version = TABLE_VERSION;
    return is_whole;
}

static struct job *entry_of(pid_t process)
{
    for (struct job *job = table.jobs; job < table.jobs + table.count; job++)
        if (job->request.process == process)
            return job;
    return NULL;
}

static void drop(struct job *job)
{
    memmove(job, job + 1, (size_t)(table.jobs + --table.count - job) * sizeof *job);
}

/* Drops the jobs that have ended, and sets the widths of those that cannot speak for themselves. */
static void measure(int64_t now)
{
    for (struct job *job = table.jobs + table.count; job-- > table.jobs;) {
        clockid_t clock;
        struct timespec time;
        if (clock_getcpuclockid((pid_t)job->request.process, &clock) || clock_gettime(clock, &time)) {
            drop(job);
            continue;
        }
        int64_t cpu = time.tv_sec * 1000 * (int64_t)MILLISECOND + time.tv_nsec;
        job->usage = job->cpu && cpu >= job->cpu ? (float)(cpu - job->cpu) / (float)(now - table.measured) : 1;
        job->cpu = cpu;
        if (!job->request.beat)
            job->request.width = job->usage < 1 ? job->usage > 0.1f : (int32_t)(job->usage + 0.5f);
        else if (now - job->request.beat > SILENCE)
            job->request.width = 0;
    }
    table.measured = now;
}

static int lock(int file)
{
    struct flock whole = {.l_type = F_WRLCK};
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (!fcntl(file, F_SETLK, &whole))
            return 1;
        nanosleep(&(struct timespec){0, 10000 * (tries + 1)}, NULL);
    }
    return 0;
}

/* Returns whether the job has an entry now. */
static int update(int file, const struct request *request, struct job *entry, int *has_changed)
{
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    int is_news = !read_table(file) || !request;
    struct job *own = entry_of(getpid());
    if (own && !request)
        drop(own);
    else if (request) {
        if (!own && table.count < MOST_JOBS)
            *(own = &table.jobs[table.count++]) = (struct job){.usage = 1};
        if (!own)
            return 0;
        is_news |= own->request.width != request->width || own->request.started != request->started;
        is_news |= own->mode == PAUSED && own->request.is_running != request->is_running;
        own->request = *request;
    }
    if ((uint64_t)(now - table.measured) > MEASUREMENTS)
        measure(now);
    *has_changed = (is_news || (uint64_t)(now - table.decided) > DECISIONS) && decide(&table, &settings.order, now);
    table.generation += (uint32_t)*has_changed;
    table.checksum = checksum();
    if (pwrite(file, &table, size(), 0) != (ssize_t)size())
        return 0;
    generation = table.generation;
    if ((own = entry_of(getpid())))
        *entry = *own;
    return own != NULL;
}

struct survey transact(const struct request *request, struct job *entry)
{
    struct survey survey = {0, 1, 0, 0};
    struct stat status;
    struct rlimit limit;
    /* Writing past a limit on file sizes raises a fatal signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof table)
        return survey;
    int file = open_table(&status);
    if (file < 0)
        return survey;
    if (status.st_ino != bell_file) {
        void *mapped = mmap(bell, sizeof *bell, PROT_READ, MAP_SHARED | (bell ? MAP_FIXED : 0), file, 0);
        bell = mapped == MAP_FAILED ? NULL : mapped;
        bell_file = status.st_ino;
    }
    int has_changed = 0, is_entered = lock(file) && update(file, request, entry, &has_changed);
    close(file);
    if (has_changed)
        wake_all();
    survey.may_all_pause = !is_entered || may_all_pause(&table);
    for (const struct job *job = table.jobs; is_entered && job < table.jobs + table.count; job++) {
        survey.jobs++;
        survey.usage += job->usage;
        if (job->request.priority < request->priority && job->request.width && job->request.grain > survey.grain)
            survey.grain = job->request.grain;
    }
    return survey;
}

void await_change(int64_t timeout)
{
    struct timespec time = {timeout / (1000 * MILLISECOND), timeout % (1000 * MILLISECOND)};
    static int misses;
    /* The word differs at once after a change. If it keeps doing so, something else is writing to the file. */
    int has_slept = bell && (!syscall(SYS_futex, bell, FUTEX_WAIT, generation, &time, NULL, 0) || errno == ETIMEDOUT);
    misses = has_slept ? 0 : misses + 1;
    if (misses > 2)
        nanosleep(&time, NULL);
}

void wake_all(void)
{
    if (bell)
        syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
