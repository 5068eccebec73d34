/* The loop over the filters is short and its length is known, so one register tile can hold all of it. */
void kernel(int n, float out[5][n], const float *in, float weight[5]) {
    for (int f = 0; f < 5; f++)
        for (int t = 0; t < n; t++) out[f][t] = weight[f] * (in[t] / in[t + 1]);
}
