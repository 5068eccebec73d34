/* A local enumerator in the caller hides the global that an inlined helper reads. */
#include <stdio.h>
int gain = 3, c[600][600];
static inline int amp(int x) { return x * gain; }
__attribute__((noinline)) void f(void)
{
    enum { gain = 5 };
    for (int j = 0; j < 600; j++)
        for (int i = 0; i < 600; i++)
            c[i][j] = amp(c[i][j]) + gain;
}
int main(void) { c[1][1] = 1; f(); printf("%d\n", c[1][1]); }
