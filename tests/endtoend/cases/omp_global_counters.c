/* OpenMP makes the counters of its loops private, even global ones that no clause names. */
#include <stdio.h>
#define N 400
int v;
float a[2][2][N][N], s[2][2][N];
int main(void)
{
    for (int k = 0; k < 4*N*N; k++) a[k/N/N/2][k/N/N%2][k/N%N][k%N] = 1;
#pragma omp for collapse(2)
    for (int u = 0; u < 2; u++)
        for (v = 0; v < 2; v++)
            for (int j = 0; j < N; j++)
                for (int k = 0; k < N; k++)
                    s[u][v][j] += a[u][v][k][j];
    printf("%g %g\n", s[0][0][0], s[0][1][0]);
}
