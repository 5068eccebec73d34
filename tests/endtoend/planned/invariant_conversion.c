/* Once x[j] is in a register, gcc would move its conversion out of the branch and the loop, and raise invalid.
   plan: interchange S1: j, k
 */
#include <fenv.h>
#include <stdio.h>

double table[4] = {1, 2, 3, 4};

__attribute__((noinline)) void kernel(int n, double *y, const double *x)
{
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++) {
            double term;
            if (x[j] < 0.5)
                term = x[j] * table[(x[j] > -900 && x[j] < 900 ? (int)x[j] : 7) & 3];
            else
                term = x[j] - x[j];
            y[j] = 0.3 * (0.9 * y[j] - term);
        }
}

int main(void)
{
    void (*volatile call)(int, double *, const double *) = kernel;
    double x[20], y[20] = {0};
    for (int j = 0; j < 20; j++)
        x[j] = j % 3 ? -j : 1e200;
    feclearexcept(FE_ALL_EXCEPT);
    call(20, y, x);
    printf("%a flags %d\n", y[1] + y[3], fetestexcept(FE_INVALID));
}
