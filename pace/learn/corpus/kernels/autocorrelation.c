/* r[lag] = sum over t of x[t] x[t - lag]. */
void kernel(int n, int lags, double *r, const double *x) {
    for (int lag = 0; lag < lags; lag++) {
        double sum = 0;
        for (int t = lag; t < n; t++) sum += x[t] * x[t - lag];
        r[lag] = sum;
    }
}
