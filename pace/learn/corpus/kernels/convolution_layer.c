/* Many channels under 3x3 masks. */
void kernel(int channels, int n, float *out, const float *in, const float *mask) {
    for (int o = 0; o < channels; o++)
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                float sum = 0;
                for (int c = 0; c < channels; c++)
                    for (int v = 0; v < 3; v++)
                        for (int u = 0; u < 3; u++)
                            sum += in[(c * (n + 2) + y + v) * (n + 2) + x + u] *
                                   mask[((o * channels + c) * 3 + v) * 3 + u];
                out[(o * n + y) * n + x] = sum;
            }
}
