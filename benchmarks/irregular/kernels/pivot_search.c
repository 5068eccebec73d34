/* The index of the first element of the greatest magnitude. */
#include <math.h>

void kernel(int n, int *where, const float *x) {
    int best = 0;
    float greatest = -1;
    for (int i = 0; i < n; i++)
        if (fabsf(x[i]) > greatest) {
            greatest = fabsf(x[i]);
            best = i;
        }
    *where = best;
}
