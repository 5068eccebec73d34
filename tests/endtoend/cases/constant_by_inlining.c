/* The operand of tanhf is a constant only once the function is inlined. */
#include <math.h>
#include <stdio.h>
#define N 600
double x[N*N], out[N*N];
static void scale(int n, int m, double k, const double *a, double *c)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            c[i*m + j] = a[i*m + j] * tanhf(k);
}
volatile int n = N;
__attribute__((noinline)) void one(void) { scale(n, n, .74f, x, out); }
__attribute__((noinline)) void two(void) { scale(n, n, n, x, out); }
__attribute__((noinline)) void three(void) { scale(n, n, .37f, x, out); }
int main(void) { x[0] = 1; two(); three(); one(); printf("%a\n", out[0]); }
