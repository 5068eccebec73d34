/* This file keeps a rank's log. It sends no message, so a rank that is not profiled cannot make the others hang. */
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The ranks share the first number of records, but each may have the second. */
enum { JOB_RECORDS = 1 << 23, LEAST_RECORDS = 1 << 12, GROWTH_RECORDS = 1 << 13 };
/* In nanoseconds: a shorter interval is taken to be all CPU time, since asking for that is a system call. A shorter
   time off the CPU is not looked into. Polls that follow each other more closely are one wait. */
enum { BRIEF = 20000, BRIEF_ABSENCE = 50000, SPIN = 300 };

static struct header *header;
static union record *records;
static int64_t room, capacity;
static int32_t latest_call = -1;
static char path[4200];
static int is_shared, is_locked, site_count;
static struct {
    const char *function;
    void *address;
} site_keys[SITES];

/* The clocks of the thread that initialized MPI, as they stood at its last entry to MPI or exit from it. */
static int64_t wall, cpu, queued;
static long sleeps = -1;
/* Other threads have spent this long in MPI since then. A replay has their calls, so sleep that awaits those is left out. */
static int64_t others_inside;
PER_THREAD int is_main, is_inside, was_poll;

void lock_log(void)
{
    while (is_shared && __atomic_exchange_n(&is_locked, 1, __ATOMIC_ACQUIRE))
        sched_yield();
}

void unlock_log(void)
{
    __atomic_store_n(&is_locked, 0, __ATOMIC_RELEASE);
}

/* Returns the part of an absence from the CPU for which the thread slept, rather than queued for a core. Asking the
   kernel for that is dear, so an absence without a voluntary switch is taken to be all queueing. */
static int64_t slept(int64_t absence)
{
    struct rusage usage;
    if (absence <= BRIEF_ABSENCE || getrusage(RUSAGE_THREAD, &usage) || usage.ru_nvcsw == sleeps) {
        queued += absence;
        return 0;
    }
    int saved = errno;
    int64_t before = queued;
    sleeps = usage.ru_nvcsw;
    queued = time_in_queue(AT_FDCWD, "/proc/thread-self/schedstat");
    absence -= others_inside + (queued > before ? queued - before : 0);
    errno = saved;
    return absence > 0 ? absence : 0;
}

/* Moves the clocks on. Returns the CPU time since they last moved, and sets the time for which the thread slept. */
static int64_t advance(int64_t now, int64_t *asleep)
{
    int64_t passed = now - wall, used = passed < BRIEF ? passed : nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu;
    wall = now;
    cpu += used;
    *asleep = slept(passed - used);
    others_inside = 0;
    return used > 0 ? used : 0;
}

/* A store to a page for which the disk has no room would kill the program, so the file is allocated ahead. */
static int grow(int file, size_t records_start)
{
    int64_t wanted = room + GROWTH_RECORDS < capacity ? room + GROWTH_RECORDS : capacity;
    off_t size = (off_t)(records_start + (size_t)wanted * sizeof *records), old = lseek(file, 0, SEEK_END);
    return old >= 0 && !posix_fallocate(file, old, size - old) && (room = wanted);
}

static int32_t append(void)
{
    if (header->records == room && !header->is_full) {
        int saved = errno, file = open(path, O_RDWR | O_CLOEXEC);
        header->is_full = room == capacity || !grow(file, (size_t)((char *)records - (char *)header));
        close(file);
        errno = saved;
    }
    return header->is_full ? -1 : (int32_t)header->records++;
}

int open_log(int rank, int ranks, int has_threads)
{
    const char *stem = getenv("PACE_PROFILE_LOG"), *job = getenv("PMIX_NAMESPACE");
    size_t start = sizeof *header + (size_t)ranks * sizeof *header->traffic;
    unsigned job_number = job ? 0 : (unsigned)getppid();
    int64_t unused;
    while (job && *job)
        job_number = 31 * job_number + (unsigned char)*job++;
    if (!stem || snprintf(path, sizeof path, "%s-mpi.%u.%d", stem, job_number, rank) >= (int)sizeof path)
        return 0;
    capacity = JOB_RECORDS / ranks > LEAST_RECORDS ? JOB_RECORDS / ranks : LEAST_RECORDS;
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    if (grow(file, start))
        mapped = mmap(NULL, start + (size_t)capacity * sizeof *records, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED)
        return 0;
    header = mapped;
    records = (union record *)((char *)mapped + start);
    is_shared = has_threads;
    is_main = 1;
    gethostname(header->host, sizeof header->host - 1);
    header->rank = rank;
    header->process = getpid();
    header->thread = syscall(SYS_gettid);
    header->last_site = -1;
    header->epoch = nanoseconds(CLOCK_REALTIME) - nanoseconds(CLOCK_MONOTONIC);
    advance(nanoseconds(CLOCK_MONOTONIC), &unused);
    header->started = header->ended = wall;
    header->ranks = ranks;
    return 1;
}

void close_log(enum state state)
{
    if (header)
        header->state = state;
}

static void locate(struct site *site, const void *address)
{
    struct module module = module_at(address);
    char *name = module.path ? realpath(*module.path ? module.path : "/proc/self/exe", NULL) : NULL;
    site->module = -1;
    for (int number = 0; name && number < MODULES && site->module < 0; number++)
        if (!*header->modules[number] || !strcmp(header->modules[number], name)) {
            snprintf(header->modules[number], sizeof *header->modules, "%s", name);
            site->module = number;
            site->offset = (int64_t)module.offset;
        }
    free(name);
}

/* Once the table is nearly full, the further sites of each function count as one. */
static struct site *site_of(const char *function, void *address)
{
    size_t at = ((uintptr_t)address ^ (uintptr_t)function) * 0x9e3779b1 >> 10 & (SITES - 1);
    for (; site_keys[at].function; at = (at + 1) % SITES)
        if (site_keys[at].function == function && site_keys[at].address == address)
            return &header->sites[at];
    if (address && site_count > SITES * 3 / 4)
        return site_of(function, NULL);
    struct site *site = &header->sites[at];
    int saved = errno;
    site_count++;
    site_keys[at].function = function;
    site_keys[at].address = address;
    snprintf(site->function, sizeof site->function, "%s", function);
    locate(site, (void *)((uintptr_t)address - 1));
    errno = saved;
    return site;
}

static int32_t append_call(struct call *call, int64_t start, int64_t compute, int64_t asleep)
{
    latest_call = append();
    if (latest_call >= 0)
        records[latest_call] = (union record){.call = {CALL, (int32_t)(call->site - header->sites), start, start, compute, asleep}};
    return latest_call;
}

struct call enter(const char *function, void *return_address)
{
    struct call call = {NULL, 0, -1};
    int64_t compute = 0, asleep = 0;
    if (!header || is_inside || header->state >= FINISHED)
        return call;
    is_inside = 1;
    call.start = nanoseconds(CLOCK_MONOTONIC);
    lock_log();
    int is_spinning = was_poll && call.start - header->ended < SPIN;
    if (is_main && !is_spinning)
        compute = advance(call.start, &asleep);
    call.site = site_of(function, return_address);
    call.row = is_spinning ? latest_call : append_call(&call, call.start, compute, asleep);
    call.start = is_spinning ? header->ended : call.start;
    header->compute += compute;
    header->asleep += asleep;
    header->last_site = call.site - header->sites;
    header->state = CALLING;
    unlock_log();
    return call;
}

void leave(struct call *call, int is_poll)
{
    int64_t unused;
    header->ended = nanoseconds(CLOCK_MONOTONIC);
    if (is_main)
        advance(header->ended, &unused);
    else
        others_inside += header->ended - call->start;
    if (call->row >= 0)
        records[call->row].call.end = header->ended;
    call->site->calls++;
    call->site->nanoseconds += header->ended - call->start;
    header->state = COMPUTING;
    unlock_log();
    was_poll = is_poll;
    is_inside = 0;
}

int32_t post(struct call *call, struct transfer transfer)
{
    if (transfer.kind < RECEIVE) {
        header->traffic[transfer.peer].bytes += transfer.bytes;
        header->traffic[transfer.peer].messages++;
    }
    call->site->bytes += transfer.kind == PART ? 0 : transfer.bytes;
    call->site->is_collective |= transfer.kind >= BARRIER;
    int32_t row = append();
    transfer.posted = call->row;
    transfer.completed = -1;
    if (row >= 0)
        records[row].transfer = transfer;
    return row;
}

struct transfer *complete(struct call *call, int32_t row)
{
    if (row < 0)
        return NULL;
    /* What other threads posted meanwhile must come first in a replay, or the ranks could wait for each other. */
    if (call->row != latest_call)
        append_call(call, nanoseconds(CLOCK_MONOTONIC), 0, 0);
    records[row].transfer.completed = latest_call;
    return &records[row].transfer;
}
