/* out = max(0, in W^T + bias). */
void kernel(int batch, int outputs, int inputs, float *out, const float *in, const float *weights, const float *bias) {
    for (int b = 0; b < batch; b++)
        for (int o = 0; o < outputs; o++) {
            const float *w = weights + o * inputs;
            float sum = bias[o];
            for (int i = 0; i < inputs; i++) sum += in[b * inputs + i] * w[i];
            out[b * outputs + o] = sum > 0 ? sum : 0;
        }
}
