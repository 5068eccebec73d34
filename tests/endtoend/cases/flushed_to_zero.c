/* A tiny negative difference is flushed to -0, which fmin then meets beside +0. */
#include <math.h>
#include <stdio.h>
#define N 100
double a[N][N], low[N];
__attribute__((noinline)) void least(int n)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) sum -= a[i][j];
        low[i] = fmin(sum, low[i]);
    }
}
int main(void)
{
    volatile int n = N;
    a[3][N - 2] = 3e-308, a[3][N - 1] = -2.9e-308;
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
#endif
    least(n);
    printf("%g\n", low[3]);
}
