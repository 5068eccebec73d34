/* The cost of the best path into each state of a hidden Markov model. */
void kernel(int steps, int states, float *cost, const float *move, const float *emit) {
    for (int t = 1; t < steps; t++)
        for (int to = 0; to < states; to++) {
            float best = 1e30f;
            for (int from = 0; from < states; from++) {
                float through = cost[(t - 1) * states + from] + move[from * states + to];
                if (through < best) best = through;
            }
            cost[t * states + to] = best + emit[t * states + to];
        }
}
