/* Maps positions back into a periodic box, and counts the images. */
#include <math.h>

void kernel(int n, double box, double *x, int *image) {
    for (int i = 0; i < n; i++) {
        double shift = floor(x[i] / box);
        x[i] -= shift * box;
        image[i] += (int)shift;
    }
}
