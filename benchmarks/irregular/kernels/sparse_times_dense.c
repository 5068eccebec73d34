/* A sparse matrix in compressed rows times a dense one. */

void kernel(int rows, int width, double *c, const int *start, const int *column, const double *value, const double *b) {
    for (int r = 0; r < rows; r++)
        for (int j = 0; j < width; j++) {
            double sum = 0;
            for (int k = start[r]; k < start[r + 1]; k++) sum += value[k] * b[column[k] * width + j];
            c[r * width + j] = sum;
        }
}
