/* Helpers for generated code. A file gets only the paragraphs that it uses, with its own prefix for "pace_".
   A paragraph is known by the first such name in it. The other headers here serve one kind of target each.
   They are spliced into preprocessed text of any C standard, so they use no header and no macro. */

static __inline__ __attribute__((__always_inline__)) long long pace_min(long long a, long long b)
{
    return a < b ? a : b;
}

static __inline__ __attribute__((__always_inline__)) long long pace_max(long long a, long long b)
{
    return a > b ? a : b;
}

/* Rounds down; the divisor is positive. */
static __inline__ __attribute__((__always_inline__)) long long pace_floor(long long a, long long divisor)
{
    return (a < 0 ? a - (divisor - 1) : a) / divisor;
}

/* At least 1 and at least |a|, as a double so that products cannot overflow. */
static __inline__ double pace_size(long long a)
{
    return 1.0 + (double)(a < 0 ? -a : a);
}

static __inline__ long long pace_address(const void *pointer)
{
    return (long long)(unsigned long)pointer;
}

/* The address is computed as a number, since it may lie beyond the array. */
static __inline__ __attribute__((__always_inline__)) void pace_prefetch(const void *pointer, long long bytes)
{
    __builtin_prefetch((const void *)((unsigned long)pointer + (unsigned long)bytes));
}

/* A vector loop that stops early, or reports a loss, has only cost time. Each such call adds to a count of misses, and a longer run takes
   away what it has repaid. The count changes no result, so threads may lose each other's updates. It is not written
   while all calls succeed, nor once it has reached its limit. */
static __inline__ __attribute__((__always_inline__)) void pace_note_progress(int *misses, long long repaid)
{
    int count = __atomic_load_n(misses, 0);
    if (__builtin_expect(count || repaid <= 0, 0))
        __atomic_store_n(misses, repaid <= 0 ? count + 1 : repaid > count ? 0 : count - (int)repaid, 0);
}

static __inline__ __attribute__((__always_inline__)) int pace_is_hopeful(int *misses)
{
    return __atomic_load_n(misses, 0) < 256;
}

static __inline__ int *pace_errno(void)
{
    extern int *__errno_location(void);
    return __errno_location();
}

static __inline__ void *pace_exchange(void **place, void *value)
{
    return __atomic_exchange_n(place, value, 4); /* Acquire and release. */
}

/* Scratch memory does not come from malloc, which a signal handler may not call. It is mapped, and kept for the next
   call in one of these slots. Taking a block or putting it back is one atomic exchange, so nobody ever waits.
   A block starts with its size. */
static void **pace_slot(unsigned long number)
{
    static void *slots[256][8]; /* A cache line each. */
    return slots[number % 256];
}
__attribute__((__destructor__)) static void pace_drop_blocks(void)
{
    unsigned long number, *block;
    for (number = 0; number < 256; number++)
        if (__atomic_load_n(pace_slot(number), 0) && (block = (unsigned long *)pace_exchange(pace_slot(number), 0)))
            pace_unmap(block, *block);
}

/* Threads have stacks of their own, so they mostly start at different slots. */
static __inline__ unsigned long pace_first_slot(void)
{
    return ((unsigned long)__builtin_frame_address(0) >> 20) * 2654435761UL >> 24 & 255;
}

/* Null if the memory cannot be had. It ends at pages that fault, so that no overrun can pass unseen. */
static void *pace_allocate(long long bytes)
{
    const unsigned long page = 65536; /* The largest that a kernel uses. */
    unsigned long number = pace_first_slot(), end = number + 256, used, size, *block = 0;
    void **start;
    if ((unsigned long long)bytes > -1UL / 2)
        return 0;
    used = ((unsigned long)bytes + 15) & -16UL;
    size = ((used + 16 + page - 1) & -page) + page;
    for (; !block && number < end; number++)
        if (__atomic_load_n(pace_slot(number), 0))
            block = (unsigned long *)pace_exchange(pace_slot(number), 0);
    if (!block || *block < size) {
        if (block)
            pace_unmap(block, *block);
        if (!(block = (unsigned long *)pace_map(size, page)))
            return 0;
        *block = size;
    }
    start = (void **)(void *)((char *)block + *block - page - used);
    start[-1] = block;
    return start;
}

/* Blocks of up to 32 MiB are kept, as glibc's malloc would keep them. */
static void pace_release(void *start)
{
    unsigned long number = pace_first_slot(), end = number + 256, *block = (unsigned long *)((void **)start)[-1];
    for (; block && *block <= 32UL << 20 && number < end; number++)
        if (!__atomic_load_n(pace_slot(number), 0))
            block = (unsigned long *)pace_exchange(pace_slot(number), block);
    if (block)
        pace_unmap(block, *block);
}

static __inline__ unsigned char *pace_align(void *block)
{
    return (unsigned char *)block + (-(unsigned long)block & 63);
}

struct pace_span {
    long long first, end, written;
};

static __inline__ void pace_note(void *spans, long long number, long long first, long long end, int written)
{
    struct pace_span *span = (struct pace_span *)spans + number;
    span->first = first;
    span->end = end;
    span->written = written;
}

/* Whether no written span overlaps another span. There is room for twice `count` of them.
   Rows mostly come in ascending order, so merging the runs that are there takes few passes. */
static __inline__ int pace_apart(void *spans, long long count)
{
    struct pace_span *from = (struct pace_span *)spans, *to = from + count, *other;
    long long runs, left, middle, right, stop, at, reach = 0, written_reach = 0;
    do {
        for (runs = left = 0; left < count; left = stop, runs++) {
            for (middle = left + 1; middle < count && from[middle - 1].first <= from[middle].first;)
                middle++;
            for (stop = middle + (middle < count); stop < count && from[stop - 1].first <= from[stop].first;)
                stop++;
            for (at = left, right = middle; at < stop; at++)
                to[at] = right == stop || (left < middle && from[left].first <= from[right].first) ? from[left++]
                                                                                                   : from[right++];
        }
        other = from, from = to, to = other;
    } while (runs > 1);
    if (count)
        reach = written_reach = from[0].first;
    for (at = 0; at < count; at++) {
        if (from[at].first < (from[at].written ? reach : written_reach))
            return 0;
        reach = pace_max(reach, from[at].end);
        if (from[at].written)
            written_reach = pace_max(written_reach, from[at].end);
    }
    return 1;
}

static __inline__ long long pace_thread(void)
{
    extern int omp_get_thread_num(void);
    return omp_get_thread_num();
}

static __inline__ void pace_barrier(void)
{
#pragma omp barrier
}

/* Tells `pace run` that the next team gives the same result at any size. To OpenMP, this level does not exist. */
static __inline__ int pace_resizable(long long threads)
{
    extern int omp_get_team_size(int);
    (void)omp_get_team_size(-0x7ace);
    return (int)threads;
}

/* One inside a parallel region that may not nest another. */
static __inline__ long long pace_threads(void)
{
    extern int omp_get_max_threads(void), omp_get_active_level(void), omp_get_max_active_levels(void);
    return omp_get_active_level() < omp_get_max_active_levels() ? omp_get_max_threads() : 1;
}

/* The same where the program asked for no OpenMP. LLVM's runtime raises floating-point flags as it starts. */
static __inline__ long long pace_offered_threads(void)
{
    unsigned long environment = pace_environment();
    long long threads = pace_threads();
    pace_set_environment(environment);
    return threads;
}

/* The process that loaded the code. In a child of it, libgomp would wait for threads that fork has lost. */
static long pace_first_process;
__attribute__((__constructor__)) static void pace_note_process(void)
{
    pace_first_process = pace_process();
}

/* How many threads a team of this size really had, or 0 if they were numbered wrongly. A program that is built
   without OpenMP may define stubs for these two functions, and the compilers share out loops by calling them. */
static int pace_try_team(int size)
{
    extern int omp_get_num_threads(void), omp_get_team_size(int);
    int count = 0, numbers = 0, sizes = 0;
    (void)omp_get_team_size(-0x7acf); /* `pace run` is to ignore this team. */
#pragma omp parallel num_threads(size) reduction(+ : count, numbers, sizes)
    count = 1, numbers = (int)pace_thread(), sizes = omp_get_num_threads();
    return 2 * numbers == count * (count - 1) && sizes == count * count ? count : 0;
}

/* How many of the threads that a nest wants it may have, where the program itself asked for none. It may be 0. */
static long long pace_usable_threads(long long wanted)
{
    static int known; /* 0 until two threads have been tried. Then 1 if one works, 2 if all do, and -1 if none. */
    int found = __atomic_load_n(&known, 0);
    if (wanted > 1 && pace_process() != pace_first_process)
        wanted = 1;
    if (!found) {
        unsigned long environment = pace_environment();
        int size = pace_try_team(wanted > 1 ? 2 : 1);
        found = size ? size : pace_try_team(1) ? 1 : -1;
        pace_set_environment(environment);
        if (size != 1)
            __atomic_store_n(&known, found, 0);
    }
    return found == 2 ? wanted : found > 0;
}

static __inline__ void pace_trace(const char *line)
{
    extern long pace_write(int, const void *, unsigned long) __asm__("write");
    int saved = *pace_errno();
    (void)pace_write(2, line, __builtin_strlen(line));
    *pace_errno() = saved;
}
