/* In each of these loops, a plausible vector version would compute, load or raise something that the source does not. */
#include <errno.h>
#include <fenv.h>
#include <math.h>

#include "../traps/trap.h"

enum { N = 1000 };
struct limits { int *count; };
static volatile int zero;
static float a[N], b[N], out[N], other[N];
static double x[N], y[N], z[N];
static struct { int index[N + 1], place[N + 1]; float table[16]; } tables;

KERNEL int narrow_step(int n, int k) {
    for (int i = 0; i < n; i++) {
        if (a[i] > 0) out[i] = a[i] * k / 3;
        k = (unsigned char)(k + 1);
    }
    return k;
}

KERNEL void narrow_index(float *to, const float *from, int n, int k) {
    for (int i = 0; i < n; i++)
        if (from[i] / 3 > 0) to[k] = from[i] + 100, k = (signed char)(k + 1);
}

KERNEL void stale_gather(int n, int *to, const int *place, const int *index, const float *table) {
    for (int i = 0; i < n; i++) to[place[i]] = (int)(9 / (table[index[i]] + 2));
}

KERNEL void stale_place(int n, int *to, const int *index, const int *place) {
    for (int i = 0; i < n; i++) to[place[index[i]] + i] = (int)(a[i] / 9);
}

KERNEL void stale_bound(int **slot, const struct limits *limits, int *count) {
    int i = 0;
    do *slot = count, out[i] = out[i] > 0 ? out[i] / 3 : 1;
    while (++i < *limits->count);
}

KERNEL void second_test(int n, double most) {
    for (int i = 0; i < n && i < (int)sqrt(most); i++)
        if (a[i] > 0) out[i] = a[i] / 3;
}

KERNEL float first_maximum(int n, float most) {
    for (int i = 0; i < n; i++) {
        float value = a[i] / 3;
        if (i == 0) most = value;
        else if (value > most) most = value;
    }
    return most;
}

KERNEL void partial_updates(int n, float s) {
    for (int i = 0; i < n; i++) {
        if (i % 2) {
            if (b[i] > 0) out[i] = s * b[i];
        } else if (b[i] > 1)
            out[i] = s * (b[i] + b[i]);
        other[i] = s + a[i] + b[i] + a[i];
        s += 1;
    }
}

KERNEL double late_root(int n, double s) {
    for (int i = 0; i < n; i++) z[i] = exp(y[i]), s = sqrt(s + x[i]);
    return s;
}

KERNEL void two_errors(int n) {
    for (int i = 0; i < n; i++) z[i] = exp(y[i]) + log(x[i] + 1);
}

#define TRY(call) (feclearexcept(FE_ALL_EXCEPT), errno = 0, call, finish(#call))
static void finish(const char *name) {
    printf("errno %d, invalid %d, ", errno, fetestexcept(FE_INVALID));
    show(name, out, sizeof out);
}

int main(void) {
    int n = N + zero;
    struct limits limits = {(int *)(size_t)zero};
    for (int i = 0; i < N; i++) a[i] = 3, b[i] = next_random() % 2 * 2, out[i] = i + 1;
    TRY(narrow_index(out + 132, out, 64 + zero, 126 + zero));
    TRY(out[0] = narrow_step(n, zero));
    for (int i = 0; i <= N; i++) tables.index[i] = i ? 0x7fffffff : 0, tables.place[i] = i + 1;
    TRY((stale_gather(n, tables.index + zero, tables.place, tables.index + zero, tables.table), out[0] = tables.index[N]));
    for (int i = 0; i <= N; i++) tables.index[i] = i ? 0x7fffffff : 0;
    TRY((stale_place(n, tables.index + zero, tables.index + zero, tables.place), out[0] = tables.index[N]));
    TRY(stale_bound(&limits.count, &limits, &n));
    TRY(second_test(zero, zero - 1));
    TRY(out[0] = first_maximum(n, NAN + zero));
    TRY(partial_updates(n, INFINITY + zero));
    x[0] = -5, y[2] = 1e6;
    TRY(out[0] = isnan(late_root(n, zero)) != 0);
    TRY(two_errors(n));
}
