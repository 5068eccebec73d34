/* The loop over a constant table is short only once its bound is propagated. */
#include <math.h>
#include <stdio.h>
#define N 600
static const float tab[12] = {.37f,.74f,1.11f,1.48f,1.85f,2.22f,2.59f,.13f,.29f,.41f,.53f,.67f};
float x[N*N], out[N*N];
static void window(int n, int m, const float *a, float *c)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            c[i*m + j] = a[i*m + j] * tanhf(tab[i]);
}
volatile int m = 30000;
int main(void)
{
    for (int k = 0; k < N*N; k++) x[k] = 1;
    window(12, m, x, out);
    unsigned long h = 0;
    for (size_t k = 0; k < sizeof out; k++) h = h * 31 + ((unsigned char *)out)[k];
    printf("%lx\n", h);
}
