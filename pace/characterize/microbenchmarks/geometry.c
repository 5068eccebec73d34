/* geometry EXPERIMENT SEED PAGE PARAMETER X...: the latency of rings that each strain one structure, and no other. */
#include "chain.h"

enum { SETS = 4, PAIRS = 160, SLOT_BYTES = 256 << 10, SPACING = 64 };

static uint64_t state;
static size_t page, parameter;
static char *pool;

static double time_offsets(uint32_t *offsets, size_t count) {
    double time = time_ring(link_ring(pool, offsets, count), count);
    free(offsets);
    return time;
}

/* Words at the same place in `pages` pages compete for one set of the first cache. Those of every other page are moved
   by `shift` bytes. A few sets are strained at once, which evens out the luck of the replacement policy. */
static double crowd_sets(size_t pages, size_t shift) {
    const size_t count = pages * SETS, span = page / SETS, first = random_below(&state, 64);
    const size_t place = random_below(&state, span / sizeof(void *)) * sizeof(void *);
    uint32_t *offsets = permutation(&state, count);
    for (size_t i = 0; i < count; i++) {
        size_t p = offsets[i] / SETS, set = offsets[i] % SETS;
        offsets[i] = (uint32_t)((first + p) * page + set * span + (place ^ (p % 2 * shift)));
    }
    return time_offsets(offsets, count);
}

/* Latency rises once there are more pages than ways. */
static double ways(size_t pages) { return crowd_sets(pages, 0); }

/* PARAMETER pages overfill one set but not two, so latency falls once the shift reaches another line. Then nothing
   misses, and so a prefetcher that fetches lines in pairs has no say. */
static double line(size_t shift) { return crowd_sets(parameter, shift); }

/* Pairs of words `distance` apart: few enough for the first cache, too many for the first TLB. A pair costs one TLB
   miss while it lies in one page, and then two. */
static double page_size(size_t distance) {
    uint32_t *slots = permutation(&state, PAIRS), *offsets = allocate(2 * PAIRS, sizeof *offsets);
    for (size_t i = 0; i < PAIRS; i++) {
        size_t within = random_below(&state, SLOT_BYTES / 4096) * 4096 + i * SPACING % 4096;
        offsets[2 * i] = (uint32_t)(slots[i] * SLOT_BYTES + within);
        offsets[2 * i + 1] = (uint32_t)(offsets[2 * i] ^ distance);
    }
    free(slots);
    return time_offsets(offsets, 2 * PAIRS);
}

/* One line of PARAMETER bytes in each page, spread evenly over the sets of the caches. */
static double sparse(size_t pages) {
    const size_t lines = page / parameter;
    uint32_t *offsets = permutation(&state, pages);
    for (size_t i = 0; i < pages; i++)
        offsets[i] = (uint32_t)(offsets[i] * page + (offsets[i] + offsets[i] / lines) % lines * parameter);
    return time_offsets(offsets, pages);
}

/* As many lines side by side. They strain the caches as much, so what `sparse` takes longer is the TLB's doing. */
static double dense(size_t lines) {
    uint32_t *offsets = permutation(&state, lines);
    for (size_t i = 0; i < lines; i++)
        offsets[i] *= (uint32_t)parameter;
    return time_offsets(offsets, lines);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        double (*run)(size_t);
    } experiments[] = {{"ways", ways}, {"line", line}, {"page", page_size}, {"sparse", sparse}, {"dense", dense}};
    if (argc < 6)
        fail("usage: geometry ways|line|page|sparse|dense SEED PAGE PARAMETER X...");
    state = number(argv[2]), page = number(argv[3]), parameter = number(argv[4]);
    for (size_t e = 0; e < sizeof experiments / sizeof *experiments; e++) {
        if (strcmp(argv[1], experiments[e].name))
            continue;
        const size_t most_pages = experiments[e].run == sparse ? number(argv[argc - 1]) : 256;
        pool = map_pages(PAIRS * SLOT_BYTES + most_pages * page, SMALL_PAGES);
        for (int i = 5; i < argc; i++)
            printf("%s %g\n", argv[i], experiments[e].run(number(argv[i])));
        return 0;
    }
    fail("no such experiment");
}
