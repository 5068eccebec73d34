/* Helpers for generated code. A file gets only the paragraphs that it uses, with its own prefix for "pace_".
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

static __inline__ int *pace_errno(void)
{
    extern int *__errno_location(void);
    return __errno_location();
}

/* Null if the memory cannot be had. The program's errno stays as it is. */
static __inline__ void *pace_allocate(long long bytes)
{
    int saved = *pace_errno();
    void *block = (unsigned long long)bytes > -1UL / 2 ? 0 : __builtin_malloc((unsigned long)bytes);
    *pace_errno() = saved;
    return block;
}

static __inline__ void pace_release(void *block)
{
    int saved = *pace_errno();
    __builtin_free(block);
    *pace_errno() = saved;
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

/* One inside a parallel region that may not nest another. */
static __inline__ long long pace_threads(void)
{
    extern int omp_get_max_threads(void), omp_get_active_level(void), omp_get_max_active_levels(void);
    return omp_get_active_level() < omp_get_max_active_levels() ? omp_get_max_threads() : 1;
}

static __inline__ void pace_trace(const char *line)
{
    extern long pace_write(int, const void *, unsigned long) __asm__("write");
    int saved = *pace_errno();
    (void)pace_write(2, line, __builtin_strlen(line));
    *pace_errno() = saved;
}
