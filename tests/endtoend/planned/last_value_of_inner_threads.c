/* A thread stores the last value, so the loop around the threads cannot keep that in a variable.
   plan: parallel S1: j
 */
#include "../forms/form.h"

KERNEL double kernel(int m, int n, int p, double *a, const double *b) {
    double last = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            last = b[i * n + j];
            for (int k = 0; k < p; k++) a[j * p + k] += last;
        }
    return last;
}

int main(void) {
    printf("%a\n", kernel(5, N, P, doubles(N * P), doubles(5 * N)));
}
