/* Inside default(none), the parameter that gave an extent may not be named. */
#include <stdio.h>
float a[600][600], s[600];
void f(int n, int ld, float b[][ld], float *o)
{
#pragma omp parallel default(none) shared(b, o, n)
#pragma omp single
    for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
            o[j] += b[k][j];
}
int main(void) { f(600, 600, a, s); printf("%g\n", s[0]); }
