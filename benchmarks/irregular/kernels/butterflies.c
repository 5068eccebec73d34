/* The passes of a Fourier transform, whose span doubles. The twiddle factors come from a table. */

void kernel(int n, double *data, const double *twiddle) {
    for (int half = 1; half < n; half *= 2)
        for (int block = 0; block < n; block += 2 * half)
            for (int k = 0; k < half; k++) {
                double *low = data + 2 * (block + k), *high = low + 2 * half;
                double c = twiddle[2 * (half + k)], s = twiddle[2 * (half + k) + 1];
                double re = c * high[0] - s * high[1], im = c * high[1] + s * high[0];
                high[0] = low[0] - re, high[1] = low[1] - im;
                low[0] += re, low[1] += im;
            }
}
