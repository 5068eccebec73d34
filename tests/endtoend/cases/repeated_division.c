/* MIN repeats its operand. The second division must not see the zeros of skipped lanes. */
#include <stdio.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define N 608
int a[N][N], b[N][N]; float x[N][N], s[N];
__attribute__((noinline)) void f(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) {
            float v = x[i][j];
            s[j] += MIN(a[i][j] / (a[i][j] > 3 ? b[i][j] : 1), 2) * (((((((((v+1)*v+2)*v+3)*v+4)*v+5)*v+6)*v+7)*v+8)*v+9)/(v+2)/(v+3)/(v+4)/(v+5);
        }
}
int main(void)
{
    for (int k = 0; k < N*N; k++) a[k/N][k%N] = k % 11, b[k/N][k%N] = 1;
    f();
    printf("%g\n", s[1]);
}
