/* The first element that leaves its tolerance. None does, so that the whole arrays are searched. */
#include <math.h>

void kernel(int n, int *where, const double *found, const double *wanted) {
    int i;
    for (i = 0; i < n; i++)
        if (fabs(found[i] - wanted[i]) > 1 + 0.01 * fabs(wanted[i])) break;
    *where = i;
}
