/* Finds the interval of each value by bisection, in a helper with a `while` loop. */

static int interval(const float *edge, int count, float value) {
    int low = 0, high = count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (value < edge[middle]) high = middle;
        else low = middle;
    }
    return low;
}

void kernel(int n, int bins, int *bin, const float *x, const float *edge) {
    for (int i = 0; i < n; i++) bin[i] = interval(edge, bins, x[i]);
}
