/* A product that skips the rows whose weight is zero. */
void kernel(int n, int m, int w, const float weight[n][m], const float in[m][w], float out[n][w]) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < m; k++)
            if (weight[i][k] != 0)
                for (int j = 0; j < w; j++) out[i][j] += weight[i][k] * in[k][j];
}
