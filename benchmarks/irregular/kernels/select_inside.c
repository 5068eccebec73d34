/* Compaction: the indices of the points within a circle. */

void kernel(int n, int *count, int *chosen, const float *x, const float *y) {
    int found = 0;
    for (int i = 0; i < n; i++)
        if (x[i] * x[i] + y[i] * y[i] < 0.4f) chosen[found++] = i;
    *count = found;
}
