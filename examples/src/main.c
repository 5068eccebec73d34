/* Usage: demo [N]. Prints a line for each kernel: its name, a hash of every bit of its result, and its seconds. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernels.h"

enum { MULTIPLY, FACTORIZE, DIFFUSE, COLUMN_NORMS, KERNELS };
enum { RUNS = 3, STEPS = 100, LARGEST = 10000 };

static const char *const names[KERNELS] = {"multiply", "factorize", "diffuse", "column_norms"};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A heavy diagonal makes pivoting unnecessary. */
static void fill(int n, double *matrix, uint32_t state)
{
    for (int i = 0; i < n * n; i++) {
        state = state * 1664525u + 1013904223u;
        matrix[i] = state / 4294967296.0 + (i % (n + 1) == 0 ? n : 0);
    }
}

static unsigned long long hash(int n, const double *matrix, unsigned long long state)
{
    const unsigned char *bytes = (const unsigned char *)matrix;
    for (size_t i = 0; i < sizeof *matrix * (size_t)(n * n); i++)
        state = (state ^ bytes[i]) * 0x100000001b3u;
    return state;
}

static double run(int kernel, int n, double *a, double *b, double *c)
{
    fill(n, a, 1);
    fill(n, b, 2);
    fill(n, c, 3);
    double start = now();
    switch (kernel) {
    case MULTIPLY: multiply(n, a, b, c); break;
    case FACTORIZE: factorize(n, a); break;
    case DIFFUSE: diffuse(n, STEPS, a, c); break;
    case COLUMN_NORMS: column_norms(n, a, c); break;
    }
    return now() - start;
}

int main(int argc, char **argv)
{
    long size = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    if (size < 1 || size > LARGEST) {
        fprintf(stderr, "usage: %s [N], with N from 1 to %d\n", argv[0], LARGEST);
        return 2;
    }
    int n = (int)size;
    size_t bytes = sizeof(double) * (size_t)(n * n);
    double *a = malloc(bytes), *b = malloc(bytes), *c = malloc(bytes);
    if (!a || !b || !c) {
        perror(argv[0]);
        return 1;
    }
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        double best = run(kernel, n, a, b, c);
        for (int again = 1; again < RUNS; again++) {
            double seconds = run(kernel, n, a, b, c);
            best = seconds < best ? seconds : best;
        }
        printf("%s %016llx %.9f\n", names[kernel], hash(n, c, hash(n, a, 0)), best);
    }
    free(a);
    free(b);
    free(c);
    return 0;
}
