/* With FMA at hand, the bits are the same only under -ffp-contract=off. */
#include <stdio.h>
enum { N = 200 };
double rate[N], dose[N][N], total[N][N];
__attribute__((noinline)) void accumulate(int n)
{
    for (int p = 0; p < n; p++)
        for (int q = 0; q < n; q++)
            for (int step = 0; step < q; step++)
                total[p][q] += rate[q] * dose[p][q];
}
int main(int argc, char **argv)
{
    for (int i = 0; i < N * N; i++) dose[i / N][i % N] = 1.0 / (3 + i % 37), rate[i % N] = 0.1 * (1 + i % 7);
    accumulate(N + 1 - argc);
    unsigned long h = 0;
    for (int i = 0; i < N * N; i++) { unsigned long w; __builtin_memcpy(&w, &total[i / N][i % N], 8); h = h * 31 + w; }
    printf("%lx\n", h);
}
