/* Arithmetic that the source skips would overflow in masked-off lanes. */
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#define N 600
#define MISSING 9.96921e36f            /* netCDF's fill value */
float x[N][N], sumsq[N];
__attribute__((noinline)) void squares(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            if (x[i][j] != MISSING)
                sumsq[j] += x[i][j] * x[i][j];
}
int main(void)
{
    for (int i = 0; i < N*N; i++) x[i/N][i%N] = i % 7 ? 1 : MISSING;
    feclearexcept(FE_ALL_EXCEPT);
    squares();
    printf("%g overflow flag=%d\n", sumsq[3], !!fetestexcept(FE_OVERFLOW)); fflush(stdout);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO);
    squares();
    printf("%g, no trap\n", sumsq[3]);
}
