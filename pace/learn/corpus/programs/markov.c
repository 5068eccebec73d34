/* Values the states of a decision process, and aligns two sequences, in tables of a fixed size. */
#include "inputs.h"

#define STATES 200
#define ACTIONS 4
#define LENGTH 1000
#define LETTERS 32

static float chance[ACTIONS][STATES][STATES], two_steps[STATES][STATES], reward[STATES][ACTIONS], worth[STATES];
static short score[LENGTH + 1][LENGTH + 1], likeness[LETTERS][LETTERS];
static unsigned char first[LENGTH], second[LENGTH];

void invent(int states, int actions, float p[ACTIONS][STATES][STATES]) {
    int a, s, t;
    for (a = 0; a < actions; a++)
        for (s = 0; s < states; s++) {
            float sum = 0;
            for (t = 0; t < states; t++) sum += p[a][s][t] = (float)uniform();
            for (t = 0; t < states; t++) p[a][s][t] /= sum;
            reward[s][a] = (float)uniform();
        }
}

float improve(int states, int actions, float discount, float value[STATES]) {
    int a, s, t;
    float change = 0;
    for (s = 0; s < states; s++) {
        float best = 0;
        for (a = 0; a < actions; a++) {
            float expected = reward[s][a];
            for (t = 0; t < states; t++) expected += discount * chance[a][s][t] * value[t];
            if (expected > best) best = expected;
        }
        change += fabsf(best - value[s]);
        value[s] = best;
    }
    return change;
}

void chain(int n, float a[STATES][STATES], float b[STATES][STATES], float both[STATES][STATES]) {
    int from, over, to;
    for (from = 0; from < n; from++)
        for (over = 0; over < n; over++)
            if (a[from][over] > 0.002f)
                for (to = 0; to < n; to++) both[from][to] += a[from][over] * b[over][to];
}

void rate_letters(int letters) {
    int a, b;
    for (a = 0; a < letters; a++)
        for (b = 0; b <= a; b++) likeness[a][b] = likeness[b][a] = (short)(a == b ? 5 : -(int)draw(3));
}

int align(int m, int n, int gap, short best[][LENGTH + 1]) {
    int i, j, matches = 0;
    for (i = 0; i <= m; i++) best[i][0] = (short)(-gap * i);
    for (j = 0; j <= n; j++) best[0][j] = (short)(-gap * j);
    for (i = 1; i <= m; i++)
        for (j = 1; j <= n; j++) {
            int paired = best[i - 1][j - 1] + likeness[first[i - 1]][second[j - 1]];
            int skipped = (best[i - 1][j] > best[i][j - 1] ? best[i - 1][j] : best[i][j - 1]) - gap;
            best[i][j] = (short)(paired > skipped ? paired : skipped);
        }
    for (i = m, j = n; i > 0 && j > 0;) {
        if (best[i][j] == best[i - 1][j] - gap) i--;
        else if (best[i][j] == best[i][j - 1] - gap) j--;
        else matches += first[--i] == second[--j];
    }
    return matches;
}

int main(int argc, char **argv) {
    int states = argument(argc, argv, 1, 180), actions = argument(argc, argv, 2, 4), length = argument(argc, argv, 3, 800);
    int letters = argument(argc, argv, 4, 20), i;
    invent(states, actions, chance);
    while (improve(states, actions, 0.9f, worth) > 0.01f) {}
    chain(states, chance[0], chance[1], two_steps);
    rate_letters(letters);
    for (i = 0; i < length; i++) first[i] = (unsigned char)draw((uint32_t)letters), second[i] = first[draw(4) ? i : i / 2];
    printf("%g %g %d\n", worth[0], two_steps[1][2], align(length, length - 30, 3, score));
    return 0;
}
