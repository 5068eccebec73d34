/* Each round overwrites what the one before has stored. */
void kernel(int rounds, int n, const float in[n][n], float out[n][n]) {
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) out[i][j] = in[j][i];
}
