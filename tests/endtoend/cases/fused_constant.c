/* clang works out the constant multiply-add with one rounding, although the target has no FMA. */
#include <math.h>
#include <stdio.h>
#define N 600
double a[N][N], s[N];
__attribute__((noinline)) void nest(void)
{
    double step = 0.1;
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            s[j] += a[i][j] * (step * 10 - 1);
}
int main(void) { a[0][0] = 1; nest(); printf("%g\n", s[0]); }
