/* The Julia set: an inner loop that ends with `break`. */

void kernel(int n, int limit, int *steps) {
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
            float x = 3.0f * column / n - 1.5f, y = 3.0f * row / n - 1.5f;
            int step;
            for (step = 0; step < limit; step++) {
                float xx = x * x, yy = y * y;
                if (xx + yy > 4) break;
                y = 2 * x * y + 0.156f;
                x = xx - yy - 0.8f;
            }
            steps[row * n + column] = step;
        }
}
