/* A sparse matrix in compressed rows times a vector, where there is little to gain. */

void kernel(int rows, double *y, const int *start, const int *column, const double *value, const double *x) {
    for (int r = 0; r < rows; r++) {
        double sum = 0;
        for (int k = start[r]; k < start[r + 1]; k++) sum += value[k] * x[column[k]];
        y[r] = sum;
    }
}
