/* Each function's OpenMP loop must run in masked lanes. Two threads add their sums alike in either order. */
#include <math.h>

#include "../traps/trap.h"

enum { N = 1001 };

KERNEL double reduced(int n, const double *a) {
    double sum = 0, least = 9;
    int i = -7;
#pragma omp parallel for default(none) shared(a, n) reduction(+ : sum) reduction(min : least) num_threads(2)
    for (i = n - 1; i >= 0; i -= 3) {
        double term = sqrt(fabs(a[i])) / (a[i] + 2);
        sum += term;
        if (term < least) least = term;
    }
    return sum * least + i;
}

KERNEL void orphaned(int n, const double *a, double *b) {
    const double *p;
#pragma omp for schedule(static)
    for (p = a; p < a + n; p++) b[p - a] = *p > 0 ? 1 / *p : 0;
}

KERNEL void in_a_region(int n, const double *a, double *b, double *c) {
    int i;
    double t;
#pragma omp parallel num_threads(3)
    {
        orphaned(n, a, b);
        /* This reads what other threads have written, and the next loop what this thread has. */
#pragma omp for private(t) schedule(static) nowait
        for (i = 0; i < n; i++) t = b[n - 1 - i], c[i] = t > 3 ? sqrt(t) : t;
#pragma omp for schedule(static)
        for (i = 0; i < n; i++) c[i] = c[i] > 2 ? 1 / c[i] : c[i];
    }
}

int main(void) {
    double *a = doubles(N), *b = doubles(N), *c = doubles(N);
    for (int n = 0; n <= N; n += n < 3 ? 1 : 499) {
        in_a_region(n, a, b, c);
        printf("%a ", reduced(n, a));
        show("c", c, N * sizeof *c);
    }
}
