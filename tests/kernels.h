/* The driver for kernels.py, in C89. With NESTED in the environment, two threads of its own call each kernel. */
#define _DEFAULT_SOURCE
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline))
#define MOST_ROWS 32

typedef void kernel(int, int, double *, double *, double *, float *, float *, unsigned *, unsigned *,
                    unsigned char *, unsigned char *, double **);

static void try_all(void);

/* The next page may not be touched. */
static void *fenced(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (bytes + page - 1) / page * page;
    char *block = mmap(0, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED || mprotect(block + size, page, PROT_NONE)) abort();
    return block + size - bytes;
}

KERNEL static unsigned next(unsigned *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state ^ *state >> 15;
}

KERNEL static unsigned mix(unsigned hash, const void *data, size_t bytes) {
    const unsigned char *at = data;
    while (bytes--) hash = (hash ^ *at++) * 16777619u;
    return hash;
}

/* The values fill the mantissa, so a reordered sum changes the hash. With WHOLE they are small whole numbers, whose
   sums are exact in any order. */
KERNEL static double real(unsigned *state) {
    static int whole = -1;
    if (whole < 0) whole = getenv("WHOLE") != 0;
    return whole ? (int)(next(state) % 7) - 3 : next(state) / 4294967311.0 - 0.5;
}

KERNEL static unsigned call(kernel *function, int n, int m) {
    size_t count = (size_t)n * (size_t)m, at;
    unsigned state = 1, hash, *u = fenced(4 * count), *v = fenced(4 * count);
    double *a = fenced(8 * count), *b = fenced(8 * count), *c = fenced(8 * count), *rows[MOST_ROWS];
    float *f = fenced(4 * count), *g = fenced(4 * count);
    unsigned char *s = fenced(count), *t = fenced(count);
    for (at = 0; at < count; at++) {
        if (at % m == 0) rows[at / m] = fenced(8 * (size_t)m);
        a[at] = real(&state), b[at] = real(&state), c[at] = real(&state), rows[at / m][at % m] = real(&state);
        f[at] = (float)real(&state), g[at] = (float)real(&state);
        u[at] = next(&state), v[at] = next(&state);
        s[at] = (unsigned char)next(&state), t[at] = (unsigned char)next(&state);
    }
    errno = 0;
    function(n, m, a, b, c, f, g, u, v, s, t, rows);
    hash = mix(mix(mix((unsigned)errno, a, 8 * count), b, 8 * count), c, 8 * count);
    hash = mix(mix(mix(mix(hash, f, 4 * count), g, 4 * count), u, 4 * count), v, 4 * count);
    while (n--) hash = mix(hash, rows[n], 8 * (size_t)m);
    return mix(mix(hash, s, count), t, count);
}

KERNEL static void try(const char *name, kernel *function, int n, int m) {
    unsigned first = 0, second = 0;
    if (getenv("NESTED")) {
#pragma omp parallel sections num_threads(2)
        {
            first = call(function, n, m);
#pragma omp section
            second = call(function, n, m);
        }
    } else {
        first = call(function, n, m);
    }
    printf("%s %d %d: %08x %08x\n", name, n, m, first, second);
    fflush(stdout);
}

int main(void) {
    unsigned state = 0;
    real(&state);
    try_all();
    return 0;
}
