/* The pragma must not apply to the library functions that generated code declares. */
#include <math.h>
#include <stdio.h>
#define N 600
#pragma GCC visibility push(hidden)
double a[N][N], b[N][N], c[N][N];
void f(void)
{
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
}
#pragma GCC visibility pop
int main(void) { f(); printf("%g\n", c[1][1]); }
