/* An image under a square mask whose size is known only at run time. */
void kernel(int n, int size, float *out, const float *in, const float *mask) {
    int wide = n + size - 1;
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            float sum = 0;
            for (int v = 0; v < size; v++)
                for (int u = 0; u < size; u++) sum += mask[v * size + u] * in[(y + v) * wide + x + u];
            out[y * n + x] = sum;
        }
}
