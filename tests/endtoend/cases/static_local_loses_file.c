/* A helper with a static table, beside another nest. */
#include <stdio.h>
#define N 600
static inline float curve(float x)
{
    static const float coef[3] = {0.25f, 0.5f, 0.25f};
    return coef[0] + x * (coef[1] + x * coef[2]);
}
float in[N][N], out[N][N], c[N][N];
__attribute__((noinline)) void apply(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            out[i][j] = curve(in[i][j]);
}
__attribute__((noinline)) void product(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += in[i][k] * out[k][j];
}
int main(void) { in[5][7] = 1; apply(); product(); printf("%g %g\n", out[5][7], c[5][7]); }
