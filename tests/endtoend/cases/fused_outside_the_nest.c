/* clang fuses these multiply-adds outside the nest, although the target has no FMA. */
#include <math.h>
#include <stdio.h>
#define N 600
float a[N][N], s[N];
__attribute__((noinline)) void nest(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            s[j] += a[i][j];
}
static double lerp(double from, double to, double t) { return from + (to - from) * t; }
__attribute__((target("avx2,fma"), noinline)) double mad(double x, double y, double z) { return x * y + z; }
volatile double tenth = 0.1;
int main(void)
{
    nest();
    printf("%g %g\n", lerp(-1, 9, 0.1), mad(tenth, 10, -1));
}
