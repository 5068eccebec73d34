/* `pace doctor` builds this program with and without PACE. */
#include <stdio.h>

#define N 151

static double a[N][N], b[N][N], c[N][N];

void multiply(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
}

int main(void)
{
    for (int i = 0; i < N * N; i++) {
        a[i / N][i % N] = 1.0 / (i + 1);
        b[i / N][i % N] = i % 17 - 8.3;
    }
    multiply();
    return fwrite(c, sizeof c, 1, stdout) != 1;
}
