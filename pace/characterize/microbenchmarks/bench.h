/* What the microbenchmarks share. Each prints lines of the form "NAME NANOSECONDS", and less is always better. */
#ifndef PACE_BENCH_H
#define PACE_BENCH_H

#define _DEFAULT_SOURCE 1
#define _DARWIN_C_SOURCE 1
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum page_kind { SMALL_PAGES, LARGE_PAGES };

static inline void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static inline int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline double least(double a, double b) { return a < b ? a : b; }

static inline size_t number(const char *text) { return (size_t)strtoull(text, NULL, 10); }

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

/* Fresh pages, kept until exit. `kind` is a hint, and no measurement depends on its being taken. */
static inline char *map_pages(size_t bytes, enum page_kind kind) {
    const size_t alignment = (size_t)2 << 20;
    char *start = mmap(NULL, bytes + 2 * alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start == MAP_FAILED)
        fail("out of memory");
#ifdef MADV_HUGEPAGE
    madvise(start, bytes + 2 * alignment, kind == LARGE_PAGES ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#else
    (void)kind;
#endif
    return start + (-(uintptr_t)start & (alignment - 1));
}

#endif
