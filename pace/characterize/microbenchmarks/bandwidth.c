/* bandwidth THREADS FOOTPRINT...: the time to read one byte, all threads together, each from a footprint of its own.
   Footprints ascend, and are multiples of 1024. */
#include "registers.h"
#include "team.h"

enum { TRIALS = 5, TRIAL_NS = 1000000, BATCH_BYTES = 256 << 10 };

static char **footprints;
static size_t footprint_count;
static atomic_size_t kibibytes_read;

static void read_all(const char *start, size_t bytes) {
    for (const volatile vector *v = (const void *)start, *end = v + bytes / sizeof *v; v < end; v += 8) {
        vector a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7];
        (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, (void)g, (void)h;
    }
}

/* Whole laps, until the deadline. Returns the bytes read. */
static size_t read_until(int64_t deadline, const char *start, size_t bytes) {
    size_t total = 0;
    do {
        for (size_t goal = total + BATCH_BYTES; total < goal; total += bytes)
            read_all(start, bytes);
    } while (now_ns() < deadline);
    return total;
}

static void *stream(void *rank) {
    const size_t pool_bytes = number(footprints[footprint_count - 1]);
    char *pool = memset(map_pages(pool_bytes, LARGE_PAGES), 1, pool_bytes);
    for (size_t f = 0; f < footprint_count; f++) {
        double best = 1e9;
        for (int trial = 0; trial < TRIALS; trial++) {
            /* The first thread's clock runs from before any other starts until all have finished. */
            team_wait();
            int64_t start = now_ns();
            team_wait();
            atomic_fetch_add(&kibibytes_read, read_until(start + TRIAL_NS, pool, number(footprints[f])) / 1024);
            team_wait();
            if (!rank)
                best = least(best, (double)(now_ns() - start) / 1024 / (double)atomic_exchange(&kibibytes_read, 0));
        }
        if (!rank)
            printf("%s %g\n", footprints[f], best);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 3)
        fail("usage: bandwidth THREADS FOOTPRINT...");
    footprints = argv + 2, footprint_count = (size_t)argc - 2;
    team_run(number(argv[1]), stream);
    return 0;
}
