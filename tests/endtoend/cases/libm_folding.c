/* At -O3 the native compiler unrolls the short loop and works out the calls of libm itself. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void window(int m, const float *a, float *c)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < 12; i++)
            c[i*m+j] = a[i*m+j] * tanhf(i * 0.37f);
}
int main(void)
{
    int m = 100000; float *a = malloc(48*m), *c = malloc(48*m);
    for (int i = 0; i < 12*m; i++) a[i] = 1;
    window(m, a, c);
    for (int i = 1; i < 12; i++) printf("%a ", c[i*m]);
    puts("");
}
