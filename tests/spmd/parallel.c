/* Under --pace-parallel, each function's loop must be shared among threads, except where its name says otherwise. */
#include <errno.h>
#include <math.h>

#include "../traps/trap.h"

enum { N = 20011, EACH = 9 };

KERNEL void sparse(int n, const int *start, const int *column, const double *value, const double *x, double *y) {
    for (int row = 0; row < n; row++) {
        double sum = 0;
        for (int k = start[row]; k < start[row + 1]; k++) sum += value[k] * x[column[k]];
        y[row] = sum;
    }
}

KERNEL void newton(int n, double *a) {
    for (int i = 0; i < n; i++) {
        double x = 1;
        for (int k = 0; k < 50 && fabs(x * x - a[i]) > 1e-9; k++) x = (x + fabs(a[i]) / x) / 2;
        a[i] = log(x + a[i]);
    }
}

KERNEL void never_shared(int n, double *a) {
    for (int i = 0; i < n; i++) {
        double x = a[i];
        while (x * x > 1e-3) x /= 3;
        a[i + 100] = x + 1;
    }
}

int main(void) {
    int *start = ints(N + 1, EACH), *column = ints(N * EACH, N - 1);
    double *value = doubles(N * EACH), *x = doubles(2 * N), *y = doubles(N);
    for (int row = 0; row < N; row++) start[row + 1] += start[row];
    sparse(N, start, column, value, x, y);
    show("apart", y, N * sizeof *y);
    /* One late row reads what an early one writes. */
    column[start[N - 500]] = column[start[N - 501]] = N + 3;
    sparse(N, start, column, value, x, x + N);
    show("overlapping", x, 2 * N * sizeof *x);
    never_shared(N - 100, y);
    for (int i = 0; i < N; i++) y[i] = fabs(y[i]);
    newton(N, y);
    show("roots", y, N * sizeof *y);
    /* Only one iteration sets errno. */
    for (int i = 0; i < N; i++) y[i] = i == N - 900 ? -4 : 2 + y[i] * y[i];
    newton(N, y);
    y[N - 900] = errno;
    show(errno == EDOM ? "EDOM" : "no error", y, N * sizeof *y);
}
