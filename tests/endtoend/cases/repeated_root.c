/* MAX repeats its operand. The second root must not see the zeros of skipped lanes. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define N 608
float w[N][N], s[N];
__attribute__((noinline)) void f(float k)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            s[j] += MAX(sqrtf((w[i][j] > 0 ? w[i][j] * k : 2) - 1), 1.5f);
}
int main(void)
{
    for (int k = 0; k < N*N; k++) w[k/N][k%N] = k % 5;
    errno = 0; feclearexcept(FE_ALL_EXCEPT);
    f(1.5f);
    printf("errno=%d invalid=%d\n", errno, !!fetestexcept(FE_INVALID));
}
