/* Each part runs for a set amount of CPU time, so that its share does not depend on the machine. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define FOR_MS(ms) for (double end = cpu_ms() + (ms); cpu_ms() < end;)

static volatile double sink;
static double a[300 * 300], b[300 * 300], c[300 * 300];

static double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

APART void multiply(int n, const double *x, const double *y, double *z) {
    for (int i = 0; i < n; i++) /* multiply */
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                z[i * n + j] += x[i * n + k] * y[k * n + j];
}

APART double chain(int n, const double *x) {
    double value = 1;
    for (int i = 0; i < n; i++) /* chain */
        for (int j = 0; j <= i; j++)
            value = value * 0.5 + x[i * n + j];
    return value;
}

APART void spin(int ms) {
    FOR_MS(ms)
        for (int i = 0; i < 3000000; i++) sink += i; /* Reading the clock often would cost samples. */
}

APART void first_caller(void) { spin(300), sink++; }
APART void second_caller(void) { spin(100), sink++; }
APART void *in_thread(void *unused) { return spin(100), unused; }
APART void in_child(void) { spin(100), sink++; }

APART void lopsided(void) {
#pragma omp parallel for num_threads(2) schedule(static)
    for (int i = 0; i < 2; i++) /* lopsided */
        FOR_MS(i ? 300 : 30)
            for (int j = 0; j < 50000; j++) sink += j;
}

int main(int argc, char **argv) {
    const char *part = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (!strcmp(part, "contexts")) {
        first_caller(), second_caller();
        pthread_create(&thread, NULL, in_thread, NULL), pthread_join(thread, NULL);
        if (!fork()) in_child(), _exit(0);
        wait(NULL);
    } else if (!strcmp(part, "nests")) {
        for (int call = 0; call < 3; call++) multiply(2, a, b, c), fflush(stdout);
        multiply(40, a, c, c + 1), multiply(0, a, b, c);
        if (!fork()) multiply(2, a, b, c), exit(0);
        wait(NULL);
        FOR_MS(150) multiply(200, a, b, c);
        FOR_MS(100) sink = chain(300, a);
    } else if (!strcmp(part, "lopsided")) {
        lopsided();
    } else if (!strcmp(part, "crash")) {
        spin(100), raise(SIGKILL);
    }
    puts("done");
    return !*part * 7;
}
