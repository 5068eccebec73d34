/* What a program that asks for no threads may rely on. */
#define _GNU_SOURCE
#include <fenv.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include "../../traps/trap.h"
enum { N = 64 };
double a[N][N], b[N][N];

KERNEL void kernel(int n, double by) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) b[i][j] = a[i][j] * by;
}

static void run(double by) {
    volatile int n = N;
    kernel(n, by);
    printf("flags %d ", fetestexcept(FE_ALL_EXCEPT)), show("b", b, sizeof b), fflush(stdout);
    feclearexcept(FE_ALL_EXCEPT);
}

static void trapped(int number) { _exit(number != SIGFPE || write(1, "trapped\n", 8) != 8); }

int main(void) {
    int status;
    for (int at = 0; at < N * N; at++) a[at / N][at % N] = at % 97 + 1;
    run(2); /* The threads start under the usual modes. */
    fesetround(FE_UPWARD), run(0.1), fesetround(FE_TONEAREST), run(0.1);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040), run(1e-312);
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~0x8040u), run(1e-312);
#endif
    a[N - 1][N - 1] = 1e308;
    run(4), run(1);
    if (!fork()) alarm(60), run(0.5), _exit(0);
    wait(&status), printf("child %d\n", status), run(0.25);
    signal(SIGFPE, trapped);
    if (feenableexcept(FE_OVERFLOW) != -1) run(4);
}
