/* A helper's static local has the name of a file-scope variable. */
#include <stdio.h>
#define N 600
float weight[3] = {100, 200, 300};
static inline float luma(float r, float g, float b)
{
    static const float weight[3] = {0.25f, 0.5f, 0.25f};
    return weight[0] * r + weight[1] * g + weight[2] * b;
}
float r[N][N], g[N][N], b[N][N], y[N][N];
__attribute__((noinline)) void gray(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            y[i][j] = luma(r[i][j], g[i][j], b[i][j]);
}
int main(void) { r[5][7] = g[5][7] = b[5][7] = 1; gray(); printf("%g\n", y[5][7]); }
