/* Each branch reads the same two rows, so the guard may read their pointers too. */
#include <math.h>
#include "form.h"

KERNEL void kernel(int m, int n, double **table, const double *x) {
    for (int j = 1; j < n; j++)
        for (int i = 1; i < m; i++)
            if (isnan(x[j])) table[i][j] = table[i - 1][j - 1];
            else table[i][j] += table[i - 1][j] * x[j];
}

int main(void) {
    double **table = rows_of(M, N), *x = doubles(N);
    x[7] = NAN;
    kernel(M, N, table, x);
    for (int i = 0; i < M; i++) SHOW(table[i], N);
}
