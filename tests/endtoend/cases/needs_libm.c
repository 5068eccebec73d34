/* Under -Ofast the native object needs no libm. */
#include <math.h>
#include <stdio.h>
#define N 600
float a[N][N], hi[N], r[N][N];
__attribute__((noinline)) void colmax(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) {
            hi[j] = fmaxf(hi[j], a[i][j]);
            r[i][j] = sqrtf(a[i][j]) + floorf(a[i][j]) + powf(a[i][j], 2);
        }
}
int main(void) { a[3][4] = 4; colmax(); printf("%g %g\n", hi[4], r[3][4]); }
