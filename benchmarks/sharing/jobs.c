/* OpenMP jobs of several kinds: `jobs KIND STEPS [ANOMALY]`. Each prints a sum whose last bits depend on its team's size.

   An anomaly sets in after a third of the steps. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *anomaly = "";
static double total;

static double *numbers(long count)
{
    double *values = malloc((size_t)count * sizeof *values);
    for (long i = 0; i < count; i++)
        values[i] = (double)(i * 37 % 101) / 101;
    return values;
}

static double orbit(double x, int steps)
{
    for (int step = 0; step < steps; step++)
        x = 3.7 * x * (1 - x) + 1e-9;
    return x;
}

/* A sweep of Jacobi's method with its residual. */
static void relax(int side)
{
    static double *u, *v;
    double residual = 0, *swap = u ? u : (v = numbers(side * side), u = numbers(side * side));
#pragma omp parallel for
    for (int i = 1; i < side - 1; i++)
        for (int j = 1; j < side - 1; j++)
            v[i * side + j] = 0.25 * (u[i * side + j - 1] + u[i * side + j + 1] + u[(i - 1) * side + j] + u[(i + 1) * side + j]);
#pragma omp parallel for reduction(+ : residual)
    for (int i = 0; i < side * side; i++)
        residual += fabs(u[i] - v[i]);
    u = v, v = swap, total += residual;
}

/* Work for the arithmetic units alone. With `slope`, the later iterations are longer. */
static void simulate(int count, int slope)
{
    double sum = 0;
    int is_slow = !strcmp(anomaly, "slowdown"), is_uneven = !strcmp(anomaly, "imbalance");
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++) {
        if (i == 0 && !strcmp(anomaly, "stall"))
            sleep(100);
        sum += orbit((i + 0.5) / count, is_uneven ? (i < count / 2 ? 40 : 160) : slope ? 200 * i / count : 100 << is_slow);
    }
    total += sum;
}

static void stream(long count)
{
    static double *a, *b;
    double dot = 0;
    a = a ? a : numbers(count), b = b ? b : numbers(count);
#pragma omp parallel for reduction(+ : dot)
    for (long i = 0; i < count; i++) {
        a[i] = 0.5 * a[i] + b[i];
        dot += a[i] * b[i];
    }
    total += dot;
}

/* One region for the whole run, with barriers inside. */
static void wave(int count, int steps)
{
    double *u = numbers(count), *v = numbers(count);
#pragma omp parallel
    for (int step = 0; step < steps; step++) {
#pragma omp for
        for (int i = 1; i < count - 1; i++)
            v[i] += 0.1 * (u[i - 1] - 2 * u[i] + u[i + 1]);
#pragma omp for
        for (int i = 1; i < count - 1; i++)
            u[i] += v[i] - 0.001 * u[i];
    }
    total = u[count / 2];
}

/* Requests come at fixed times. Each one's latency goes to standard error. */
static void serve(int step)
{
    static double first;
    first = step ? first : omp_get_wtime() + 0.3;
    double arrival = first + 0.05 * step, early = arrival - omp_get_wtime();
    if (early > 0)
        usleep((unsigned)(early * 1e6));
    for (int part = 0; part < 10; part++)
        simulate(5000, 0);
    fprintf(stderr, "%.6f\n", omp_get_wtime() - arrival);
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    int steps = atoi(argv[2]);
    if (!strcmp(kind, "barriers"))
        wave(20000, steps);
    for (int step = 0; step < steps && strcmp(kind, "barriers"); step++) {
        anomaly = argc > 3 && step >= steps / 3 ? argv[3] : "";
        if (!strcmp(kind, "fine"))
            relax(128);
        else if (!strcmp(kind, "medium"))
            relax(400);
        else if (!strcmp(kind, "coarse") || !strcmp(kind, "uneven"))
            simulate(20000, !strcmp(kind, "uneven"));
        else if (!strcmp(kind, "stream"))
            stream(4000000);
        else if (!strcmp(kind, "partial")) /* An eighth of the work stays serial, between the regions. */
            simulate(2000, 0), total += orbit(0.3, 30000);
        else if (!strcmp(kind, "server"))
            serve(step);
        else if (step % 400) /* The rest is "phased": a serial phase, and then many short regions. */
            simulate(500, 0);
        else
            total += orbit(0.3, 15000000);
    }
    printf("%a\n", total);
}
