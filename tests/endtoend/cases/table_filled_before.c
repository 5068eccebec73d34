/* The native compiler can work out a small local table, and then the calls on it. */
#include <math.h>
#include <stdio.h>
#define N 600
float x[N*N], out[N*N];
__attribute__((noinline)) void window(int m, const float *a, float *c)
{
    float t[8];
    for (int k = 0; k < 8; k++) t[k] = k * .37f;
    for (int j = 0; j < m; j++)
        for (int i = 0; i < 8; i++)
            c[i*m + j] = a[i*m + j] * tanhf(t[i]);
}
volatile int m = 30000;
int main(void)
{
    for (int k = 0; k < N*N; k++) x[k] = 1;
    window(m, x, out);
    unsigned long h = 0;
    for (size_t k = 0; k < sizeof out; k++) h = h * 31 + ((unsigned char *)out)[k];
    printf("%lx\n", h);
}
