/* Rings of pointers. Each load's address is the last one's result, so the time for a step is a latency. */
#ifndef PACE_CHAIN_H
#define PACE_CHAIN_H

#include "bench.h"

/* A linear congruential generator's high bits, scaled to [0, bound). */
static inline uint32_t random_below(uint64_t *state, size_t bound) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*state >> 32) * bound >> 32);
}

static inline void shuffle(uint64_t *state, uint32_t *items, size_t count) {
    for (; count > 1; count--) {
        uint32_t *other = &items[random_below(state, count)], last = items[count - 1];
        items[count - 1] = *other;
        *other = last;
    }
}

/* The numbers below `count` in random order. The caller frees them. */
static inline uint32_t *permutation(uint64_t *state, size_t count) {
    uint32_t *items = allocate(count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = (uint32_t)i;
    shuffle(state, items, count);
    return items;
}

static inline void **link_ring(char *base, const uint32_t *offsets, size_t count) {
    for (size_t i = 0; i + 1 < count; i++)
        *(void **)(base + offsets[i]) = base + offsets[i + 1];
    *(void **)(base + offsets[count - 1]) = base + offsets[0];
    return (void **)(base + offsets[0]);
}

/* The loop's own instructions run in the shadow of the load. Unrolled, it would give each load of a short ring a
   regular sequence of addresses, which a prefetcher can learn. */
static inline void **follow(void **node, size_t steps) {
#pragma GCC unroll 1
    while (steps--)
        node = *(void *volatile *)node;
    return node;
}

/* The least time for a step over several trials, which are short so that some escape every interruption. */
static inline double time_ring(void **node, size_t count) {
    const size_t steps = count < 4096 ? 4096 : count < 32768 ? count : 32768;
    const int64_t deadline = now_ns() + 2000000;
    double best = 1e9;
    node = follow(node, steps);
    for (int trial = 0; trial < 2 || (trial < 12 && now_ns() < deadline); trial++) {
        int64_t start = now_ns();
        node = follow(node, steps);
        best = least(best, (double)(now_ns() - start) / (double)steps);
    }
    return best;
}

#endif
