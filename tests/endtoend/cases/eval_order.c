/* Two calls of an inlined helper with a side effect in one statement. C leaves their order open. */
#include <stdio.h>
#include <stdlib.h>
static inline int next(unsigned *s) { *s = *s * 1664525u + 1013904223u; return *s >> 8; }
__attribute__((noinline)) void noise(int n, int m, unsigned *seed, int *c)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            c[i*m+j] = -next(&seed[j]) + next(&seed[j]);
}
int main(void) { int n = 1000, *c = calloc(n*n, 4); noise(n, n, calloc(n, 4), c); printf("%d %d\n", c[0], c[n]); }
