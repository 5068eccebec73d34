/* The transpose of a matrix of complex numbers. */
void kernel(int m, int n, float *out, const float *in) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            out[2 * (j * m + i)] = in[2 * (i * n + j)];
            out[2 * (j * m + i) + 1] = in[2 * (i * n + j) + 1];
        }
}
