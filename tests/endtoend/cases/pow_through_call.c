/* The native compiler does not inline the helper, so it calls pow and makes no product of it. */
#include <math.h>
#include <stdio.h>
#define N 600
double x[N][N], out[N][N];
__attribute__((noinline)) double power(double v, double p) { return pow(v, p); }
int main(void)
{
    for (int k = 0; k < N*N; k++) x[k/N][k%N] = 1 + k / 7.0;
    __asm__ volatile("" ::: "memory");
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            out[i][j] = power(x[i][j], 2);
    unsigned long h = 0;
    for (size_t k = 0; k < sizeof out; k++) h = h * 31 + ((unsigned char *)out)[k];
    printf("%lx\n", h);
}
