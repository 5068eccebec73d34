/* A filter with a finite impulse response. */
void kernel(int n, int taps, float *out, const float *in, const float *response) {
    for (int t = 0; t < n; t++) {
        float sum = 0;
        for (int k = 0; k < taps; k++) sum += response[k] * in[t + taps - 1 - k];
        out[t] = sum;
    }
}
