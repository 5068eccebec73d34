/* fmin and fmax of +0 and -0. The library returns one operand, and the compiler may pass them in either order. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void colmin(int n, int m, const double *a, double *lo, double *y)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            lo[j] = fmin(lo[j], a[i*m+j]);
            y[i*m+j] = fmax(a[i*m+j], 0.0);
        }
}
int main(void)
{
    int n = 1000; double *a = malloc(8*n*n), *y = malloc(8*n*n), *lo = calloc(n, 8); int s = 0, t = 0;
    for (int i = 0; i < n*n; i++) a[i] = -0.0;
    colmin(n, n, a, lo, y);
    for (int i = 0; i < n; i++) s += !!signbit(lo[i]), t += !!signbit(y[i]);
    printf("negative zeros: fmin %d fmax %d\n", s, t);
}
