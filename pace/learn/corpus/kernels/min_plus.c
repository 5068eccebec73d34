/* The shortest paths of two edges: a product over (min, +). */
void kernel(int n, float *r, const float *d) {
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) {
            float best = 1e30f;
            for (int k = 0; k < n; ++k) {
                float length = d[n * i + k] + d[n * k + j];
                best = length < best ? length : best;
            }
            r[n * i + j] = best;
        }
}
