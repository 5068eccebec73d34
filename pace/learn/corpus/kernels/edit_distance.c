/* Levenshtein's table, given its first row and column. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))

void kernel(int n, int cost[n + 1][n + 1], const unsigned char *s, const unsigned char *t) {
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= n; j++) {
            int replace = cost[i - 1][j - 1] + (s[i - 1] != t[j - 1]);
            int skip = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(replace, skip);
        }
}
