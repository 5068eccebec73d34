/* The native compiler copies a struct's padding too. */
#include <stdio.h>
#include <string.h>
#define N 600
typedef struct { double x; int id; } Cell;
Cell a[N][N], b[N][N];
int main(void)
{
    memset(b, 0xff, sizeof b);
    __asm__ volatile("" ::: "memory");
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            b[i][j] = a[i][j];
    printf("%d\n", !memcmp(a, b, sizeof a));
}
