/* The covariance matrix of the columns of X. */
void kernel(int samples, int features, double *cov, double *mean, const double *x) {
    for (int f = 0; f < features; f++) {
        double total = 0;
        for (int s = 0; s < samples; s++) total += x[s * features + f];
        mean[f] = total / samples;
    }
    for (int f = 0; f < features; f++)
        for (int g = 0; g <= f; g++) {
            double total = 0;
            for (int s = 0; s < samples; s++)
                total += (x[s * features + f] - mean[f]) * (x[s * features + g] - mean[g]);
            cov[f * features + g] = cov[g * features + f] = total / (samples - 1);
        }
}
