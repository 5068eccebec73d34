/* The cheapest way to bracket a product of matrices. */
void kernel(int n, int *cost, const int *side) {
    for (int first = n - 1; first >= 0; first--) {
        cost[first * n + first] = 0;
        for (int last = first + 1; last < n; last++) {
            int best = 1 << 30;
            for (int cut = first; cut < last; cut++) {
                int total =
                    cost[first * n + cut] + cost[(cut + 1) * n + last] + side[first] * side[cut + 1] * side[last + 1];
                if (total < best) best = total;
            }
            cost[first * n + last] = best;
        }
    }
}
