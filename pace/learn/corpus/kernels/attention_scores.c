/* S[h] = scale Q[h] K[h]^T for each head, with the heads interleaved in Q and K. */
void kernel(int heads, int len, int dim, float scale, float *s, const float *q, const float *k) {
    for (int h = 0; h < heads; h++)
        for (int i = 0; i < len; i++)
            for (int j = 0; j < len; j++) {
                float dot = 0;
                for (int d = 0; d < dim; d++) dot += q[(i * heads + h) * dim + d] * k[(j * heads + h) * dim + d];
                s[(h * len + i) * len + j] = dot * scale;
            }
}
