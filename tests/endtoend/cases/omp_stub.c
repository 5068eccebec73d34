/* The usual stub for builds without OpenMP. */
#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#else
static inline int omp_get_thread_num(void) { return 0; }
#endif
__attribute__((noinline)) void batched(int q, int n, const float *a, const float *b, float *c)
{
    for (int t = 0; t < q; t++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++)
                    c[(t*n+i)*n+j] += a[(t*n+i)*n+k] * b[(t*n+j)*n+k];
}
int main(void)
{
    int q = 64, n = 200, all = q*n*n; float *a = malloc(4*all), *b = malloc(4*all), *c = calloc(all, 4); double s = 0;
    for (int i = 0; i < all; i++) a[i] = i % 17, b[i] = i % 7;
    batched(q, n, a, b, c);
    for (int i = 0; i < all; i++) s += c[i] * (double)(i % 3);
    printf("thread %d: %.0f\n", omp_get_thread_num(), s);
}
