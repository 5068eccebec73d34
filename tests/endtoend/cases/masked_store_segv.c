/* Q31 fixed-point scaling. The output array ends at the end of a mapping. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
__attribute__((noinline)) void scale(int n, int m, const int32_t *a, const int32_t *gain, int32_t *c)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            c[i*m+j] = ((int64_t)a[i*m+j] * gain[j]) >> 31;
}
int main(void)
{
    int n = 1024, m = 301;                       /* n*m*4 is a whole number of pages */
    size_t bytes = 4ul * n * m;
    int32_t *a = calloc(n * m, 4), *gain = calloc(m, 4);
    char *c = mmap(0, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(c + bytes, 4096);                     /* as at the end of any mapped file or large allocation */
    a[5] = 1000, gain[5] = 1 << 30;
    scale(n, m, a, gain, (int32_t *)c);
    printf("%d\n", ((int32_t *)c)[5]);
}
