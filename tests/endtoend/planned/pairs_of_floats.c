/* clang would add the two jammed sums in half of a vector, with leftovers in the other half that can overflow.
   compiler: clang
   plan: unroll S1: k=2
 */
#include <fenv.h>
#include <stdio.h>

float sums[2][2], x[2][64];

__attribute__((noinline)) void kernel(int m, int n)
{
    for (int i = 0; i < m; i++)
        for (int k = 0; k < m; k++)
            for (int j = 0; j < n; j++)
                sums[i][k] += x[i][j] < 2.5f ? x[i][j] : 2.5f;
}

int main(void)
{
    void (*volatile call)(int, int) = kernel;
    for (int i = 0; i < 2 * 64; i++)
        x[i / 64][i % 64] = -9e36f, sums[i / 64][i % 2] = 3e38f;
    feclearexcept(FE_ALL_EXCEPT);
    call(2, 64);
    printf("%a flags %d\n", sums[1][1], fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
}
