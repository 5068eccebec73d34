/* With p = 0 the subscript that depends on data has no values, and the arrays still overlap.
   plan: interchange S1: j, i
 */
#include "../forms/form.h"

KERNEL void kernel(int m, int n, int p, double *a, const double *b, const double *table, const unsigned char *key) {
    for (int i = 1; i < m; i++)
        for (int j = 0; j < n - 1; j++) {
            double value = b[(i - 1) * n + j + 1];
            if (p > 0) value += table[key[j] % p];
            a[i * n + j] = value;
        }
}

int main(void) {
    double *a = doubles(M * N);
    for (int p = 0; p < 2; p++) {
        kernel(M, N, 5 * p, a, a, doubles(5), bytes(N));
        kernel(M, N, 5 * p, doubles(M * N), a, doubles(5), bytes(N));
    }
    SHOW(a, M * N);
}
