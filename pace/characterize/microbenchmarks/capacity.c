/* capacity SEED THREADS PAGE LINE FOOTPRINT...: the latency of a load against the bytes that each thread walks.
   Footprints ascend. */
#include "chain.h"
#include "team.h"

enum { WINDOW_PAGES = 16, LINES_PER_VISIT = 8 };

static size_t seed, page, line, footprint_count;
static char **footprints;
static double *latencies;

/* A random walk would miss the TLB as often as the cache, and a walk page by page would be prefetched. So the ring
   makes several passes over the pages, a window at a time. It takes a few random lines from each page of the window, in
   random order, and these share one TLB miss. Returns the number of lines. */
static size_t lay_out(uint64_t *state, uint32_t *offsets, size_t bytes) {
    const size_t page_count = (bytes + page - 1) / page, page_lines = page / line;
    uint32_t *pages = permutation(state, page_count), *lines = permutation(state, page_lines);
    uint32_t *twists = permutation(state, page_count < page_lines ? page_lines : page_count);
    size_t count = 0;
    for (size_t pass = 0; pass < page_lines; pass += LINES_PER_VISIT)
        for (size_t window = 0; window < page_count; window += WINDOW_PAGES) {
            const size_t first = count;
            for (size_t p = window; p < window + WINDOW_PAGES && p < page_count; p++)
                for (size_t l = pass; l < pass + LINES_PER_VISIT && l < page_lines; l++) {
                    size_t offset = pages[p] * page + ((lines[l] ^ twists[p]) & (page_lines - 1)) * line;
                    if (offset < bytes)
                        offsets[count++] = (uint32_t)offset;
                }
            shuffle(state, offsets + first, count - first);
        }
    free(pages);
    free(lines);
    free(twists);
    return count;
}

/* A lap of independent loads settles a large cache many times faster than following the ring would. */
static void warm(const char *base, const uint32_t *offsets, size_t count) {
    for (size_t i = 0; i < count; i++)
        (void)*(const volatile char *)(base + offsets[i]);
}

static void *walk(void *argument) {
    const size_t rank = (size_t)argument, pool_bytes = number(footprints[footprint_count - 1]) + page;
    char *pool = map_pages(pool_bytes, LARGE_PAGES);
    uint32_t *offsets = allocate(pool_bytes / line, sizeof *offsets);
    uint64_t state = seed * 1000003u + rank;
    for (size_t f = 0; f < footprint_count; f++) {
        const size_t bytes = number(footprints[f]), count = lay_out(&state, offsets, bytes);
        /* Another place each time samples another mapping to physical pages, and so to the sets of the cache. */
        char *base = pool + random_below(&state, (pool_bytes - bytes) / page) * page;
        void **ring = link_ring(base, offsets, count);
        warm(base, offsets, count);
        for (size_t ticket = team_arrive(); !team_has_arrived(ticket);)
            warm(base, offsets, count);
        latencies[f * team_size + rank] = time_ring(ring, count);
        for (size_t ticket = team_arrive(); !team_has_arrived(ticket);)
            ring = follow(ring, 1024);
    }
    free(offsets);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 6)
        fail("usage: capacity SEED THREADS PAGE LINE FOOTPRINT...");
    const size_t threads = number(argv[2]);
    seed = number(argv[1]), page = number(argv[3]), line = number(argv[4]);
    footprints = argv + 5, footprint_count = (size_t)argc - 5;
    latencies = allocate(footprint_count * threads, sizeof *latencies);
    team_run(threads, walk);
    for (size_t f = 0; f < footprint_count; f++) {
        double sum = 0;
        for (size_t rank = 0; rank < threads; rank++)
            sum += latencies[f * threads + rank];
        printf("%s %g\n", footprints[f], sum / (double)threads);
    }
    return 0;
}
