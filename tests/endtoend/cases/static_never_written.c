/* The native compiler takes a static that is never written for a constant, unless its address escapes. */
#include <math.h>
#include <stdio.h>
#define N 600
static float gain = 0.74f;
float x[N][N], out[N][N];
__attribute__((noinline)) void f(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            out[i][j] = x[i][j] * tanhf(gain);
}
int main(void)
{
    for (int k = 0; k < N*N; k++) x[k/N][k%N] = 1;
    f();
    printf("%a\n", out[1][1]);
}
