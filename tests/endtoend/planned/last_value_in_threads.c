/* The last thread finishes first, and the others must not write back the value that they started with.
   plan: parallel S1: i
 */
#include "../forms/form.h"

KERNEL double kernel(int m, int n, double *a, const double *b) {
    double last = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            last = b[i * n + j];
            for (int k = 0; k < 100000 * (m - 1 - i) + 1; k++) a[i] = a[i] * 0.5 + last;
        }
    return last;
}

int main(void) {
    printf("%a\n", kernel(3, 50, doubles(3), doubles(150)));
}
