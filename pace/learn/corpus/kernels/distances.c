/* The Euclidean distance between each point of X and each point of Y. */
#include <math.h>
static float squared(float v) { return v * v; }

void kernel(int n, int dim, float *d, const float *x, const float *y) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < dim; k++) sum += squared(x[i * dim + k] - y[j * dim + k]);
            d[i * n + j] = sqrtf(sum);
        }
}
