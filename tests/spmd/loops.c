/* Each function but `main` holds a loop that must run in masked lanes, and print what the native compiler's prints. */
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "../traps/trap.h"

enum { N = 203 };
struct particle { double x, v; float mass; int alive; };
#pragma pack(push, 1)
struct pixel { unsigned char r, g, b; };
#pragma pack(pop)
struct row { int length; double *data; };
int counter;

KERNEL void records(int n, struct particle *p) {
    for (int i = 0; i < n; i++) {
        if (!p[i].alive) continue;
        p[i].x += p[i].v / p[i].mass;
        if (p[i].x > 0.4) p[i].v = -p[i].v;
    }
}

KERNEL int least(int n, const double *a) {
    int at = -1;
    double best = 1;
    for (int i = 0; i < n; i++)
        if (a[i] * 2 < best) best = a[i] * 2, at = i;
    return at;
}

KERNEL double ordered_sum(int n, const double *a) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += sqrt(fabs(a[i])) / (2 + a[i]);
    return sum;
}

KERNEL void roots(int n, const double *a, double *b) {
    for (int i = 0; i < n; i++) b[i] = sqrt(a[i]) + 1;
}

KERNEL void guarded_quotient(int n, const double *a, double *b) {
    for (int i = 0; i < n; i++) b[i] = a[i] != 0 ? 1 / a[i] : 0;
}

KERNEL int search(int n, const double *a) {
    for (int i = 0; i < n; i++)
        if (a[i] * a[i] > 100) return i;
    return -1;
}

KERNEL int compaction(int n, const double *a, double *b) {
    int kept = 0;
    for (int i = 0; i < n; i++)
        if (a[i] > 0) b[kept++] = 1 / a[i];
    return kept;
}

KERNEL void histogram(int n, const double *a, double *bins) {
    for (int i = 0; i < n; i++) bins[(int)floor(a[i] * 8) + 4] += a[i] / 3;
}

KERNEL void upwind(int n, const double *a, const double *wind, double *b) {
    for (int i = 0; i < n; i++) {
        int from = wind[i] > 0 ? (i ? i - 1 : 0) : (i + 1 < n ? i + 1 : i);
        b[i] = wind[i] * a[from];
    }
}

KERNEL void newton(int n, const double *a, double *b) {
    for (int i = 0; i < n; i++) {
        double x = 1, step;
        do x -= step = (x * x - fabs(a[i]) - 0.01) / (2 * x);
        while (fabs(step) > 1e-9);
        b[i] = x;
    }
}

KERNEL void global_counter(int n, const double *a, double *b) {
    for (counter = 0; counter < n; counter++) b[counter] = a[counter] > 0 ? a[counter] / 3 : counter;
}

KERNEL __attribute__((optimize("unroll-loops"))) void old_style(n, scale, a) double *a; float scale; int n; {
    for (int i = 0; i < n; i++) a[i] = a[i] > 0 ? a[i] / scale : scale;
}

KERNEL void chosen_case(int n, int mode, const double *a, double *b) {
    for (int i = 0; i < n; i++) switch (mode) {
        case 0: b[i] = 1 / a[i]; break;
        case 1: case 5: b[i] = a[i]; /* It falls through. */
        default: b[i] *= 3;
    }
}

KERNEL void packed(int n, struct pixel *p) {
    for (int i = 0; i < n; i++) p[i].g = p[i].r > p[i].b ? p[i].r / 3 : p[i].b;
}

KERNEL void row_members(int n, const struct row *rows, double *b) {
    for (int i = 0; i < n; i++) b[i] = rows[i].length ? rows[i].data[rows[i].length - 1] / 3 : 0;
}

KERNEL void copied(int n, const double *a, double *b) {
    for (int i = 0; i < n; i++) {
        double pair[2];
        memcpy(pair, a + i, sizeof pair);
        b[i] = pair[0] > pair[1] ? pair[0] / 3 : pair[1];
    }
}

KERNEL double complex rotated(int n, double complex turn, const double complex *a, double complex *b) {
    double complex sum = 0;
    for (int i = 0; i < n; i++) {
        double complex z = conj(a[i]) * turn + 0.5 * I;
        b[i] = cimag(z) > 0 ? z * z : 1 - z / 3;
        sum += z * creal(a[i]);
    }
    return sum;
}

/* Returns a copy of the values that ends where memory does. */
static double *at_the_edge(const double *values, int count) {
    char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    return memcpy((double *)(pages + 4096) - count, values, count * sizeof *values);
}

#define TRY(call) (feclearexcept(FE_ALL_EXCEPT), errno = 0, call, finish(#call, b))
static void finish(const char *name, const double *b) {
    printf("errno %d, flags %d, ", errno, fetestexcept(FE_INVALID | FE_DIVBYZERO));
    show(name, b, N * sizeof *b);
}

int main(void) {
    static struct particle particles[N];
    static struct row rows[N];
    double *a = at_the_edge(doubles(N), N), *b = doubles(N), *c = doubles(N + 1);
    for (int i = 0; i < N; i++) {
        particles[i] = (struct particle){a[i], b[i], next_random() % 3, 0};
        particles[i].alive = particles[i].mass > 0;
        rows[i] = (struct row){i % 4, i % 4 ? c + i / 2 : 0};
    }
    TRY(records(N, particles));
    show("particles", particles, sizeof particles);
    TRY(b[0] = ordered_sum(N, a));
    TRY(b[0] = compaction(N, a, b));
    TRY(histogram(N, a, b));
    TRY(upwind(N, a, c, b));
    TRY(newton(N, a, b));
    TRY((global_counter(N, a, b), b[0] = counter));
    TRY(old_style(N, 0.1, b));
    TRY(chosen_case(N, 0, a, b));
    TRY(chosen_case(N, 5, a, b));
    TRY(packed(N, (struct pixel *)memcpy(b, c, N * sizeof *b)));
    TRY(row_members(N, rows, b));
    TRY(copied(N, c, b));
    TRY(b[N - 1] = cimag(rotated(N / 2, 0.6 + 0.8 * I, (void *)c, (void *)b)));
    /* The arrays overlap, so that each iteration reads what the one before has stored. */
    TRY(copied(N - 2, b, b + 1));
    a[50] = a[120] = -0.75;
    TRY(b[0] = least(N, a));
    a[70] = 0;
    TRY(guarded_quotient(N, a, b));
    /* The bound lies beyond the array, and only the exit keeps the search within it. */
    a[N - 2] = 11;
    /* A search that is the first to raise an exception is repeated by the original loop, so one is raised before it. */
    TRY((a[0] = 0.1 / next_random(), b[0] = search(100 * N, a)));
    for (int i = 0; i < N; i++) a[i] = next_random();
    a[100] = -1;
    TRY((roots(N, a, b), b[100] = isnan(b[100]) != 0));
}
