/* Two loops of different patterns. It copies a number from its input to its output, and fails without one. */
#include <stdio.h>
#include <time.h>

enum { N = 1 << 14 };
double a[N], b[N];
static int order[N];

__attribute__((noinline)) static void smooth(int n)
{
    for (int i = 128; i < n - 128; i++) /* stencil */
        a[i] = 0.2 * (b[i - 128] + b[i - 1] + b[i] + b[i + 1] + b[i + 128]);
}

__attribute__((noinline)) static double pick(int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) /* gather */
        sum += a[order[i]];
    return sum;
}

int main(void)
{
    int size;
    volatile double sum = 0;
    if (scanf("%d", &size) != 1)
        return 9;
    for (unsigned i = 0, random = 1; i < N; i++)
        order[i] = (int)((random = random * 1664525 + 1013904223) >> 18);
    /* Each loop gets many ticks of CPU time for the sampler, and Valgrind does not take a hundred times as much. */
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (int round = 0; round < 20; round++)
            smooth(size);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (int round = 0; round < 20; round++)
            sum += pick(size);
    printf("%d\n", size);
    return 3;
}
