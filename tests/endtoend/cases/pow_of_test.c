/* On each path of a comparison, the exponent is a constant. */
#include <math.h>
#include <stdio.h>
#define N 600
double x[N][N], out[N][N]; int near[N][N];
__attribute__((noinline)) void f(int n)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            out[i][j] = pow(x[i][j], (near[i][j] > 2) - 2);
}
volatile int n = N;
int main(void)
{
    for (int k = 0; k < N*N; k++) x[k/N][k%N] = 1 + k / 7.0, near[k/N][k%N] = k % 5;
    f(n);
    unsigned long h = 0;
    for (size_t k = 0; k < sizeof out; k++) h = h * 31 + ((unsigned char *)out)[k];
    printf("%lx\n", h);
}
