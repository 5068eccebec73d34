/* The least and the greatest value of each column. */
void kernel(int rows, int cols, float *low, float *high, const float *x) {
    for (int c = 0; c < cols; c++) {
        low[c] = high[c] = x[c];
        for (int r = 1; r < rows; r++) {
            if (x[r * cols + c] < low[c]) low[c] = x[r * cols + c];
            if (x[r * cols + c] > high[c]) high[c] = x[r * cols + c];
        }
    }
}
