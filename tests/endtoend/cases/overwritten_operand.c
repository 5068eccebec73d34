/* The nest overwrites the operand of an invariant call before the call could fail. */
#include <math.h>
#include <stdio.h>
#define N 600
#include <errno.h>
double a[N][N], s[N] = {5};
__attribute__((noipa)) void f(double *o, const double *p)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) {
            o[j] = 0.5;
            a[i][j] = acos(*p);
        }
}
int main(void) { errno = 0; f(s, s); printf("errno=%d\n", errno); }
