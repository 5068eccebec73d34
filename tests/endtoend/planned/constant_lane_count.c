/* If clang knows that only three lanes are stored, it puts zeros in the others, and divides by them.
   compiler: clang
   plan: vectorize S1: u
 */
#include <fenv.h>
#include <stdio.h>

double sums[64][3], x[64][64], weights[64][3];

__attribute__((noinline)) void kernel(int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int u = 0; u < 3; u++)
                sums[i][u] += x[i][j] / weights[j][u];
}

int main(void)
{
    void (*volatile call)(int) = kernel;
    for (int i = 0; i < 64 * 64; i++)
        x[i / 64][i % 64] = weights[i / 64][i % 3] = 1 + i % 5;
    feclearexcept(FE_ALL_EXCEPT);
    call(64);
    printf("%a flags %d\n", sums[5][2], fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
}
