/* An ordered sum of a loss that is quadratic near zero, and a count of the outliers. */
#include <math.h>

void kernel(int n, double *loss, const float *seen, const float *guess, const float *scale) {
    double sum = 0;
    int outliers = 0;
    for (int i = 0; i < n; i++) {
        float error = fabsf(seen[i] - guess[i]) / (scale[i] + 0.5f);
        if (error <= 0.3f) sum += 0.5f * error * error;
        else sum += 0.3f * (error - 0.15f), outliers++;
    }
    loss[0] = sum, loss[1] = outliers;
}
