/* The distance between each point of one set and each point of another. */
#include <math.h>
void kernel(int m, int n, int d, double *out, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < d; k++) sum += (a[i * d + k] - b[j * d + k]) * (a[i * d + k] - b[j * d + k]);
            out[i * n + j] = sqrt(sum);
        }
}
