/* The parameter that gave an extent has a private copy with no value. */
#include <stdio.h>
float a[600][600], s[600];
__attribute__((noipa)) void f(int n, int w, float b[][w], float *o)
{
#pragma omp parallel private(w) num_threads(1)
    for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
            o[j] += b[k][j];
}
int main(void) { a[1][0] = 1; f(600, 600, a, s); printf("%g\n", s[0]); }
