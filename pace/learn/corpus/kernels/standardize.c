/* Gives each column a mean of zero and a variance of one. */
#include <math.h>
typedef struct { int rows, cols; double *data; } Table;

void kernel(Table *t) {
    for (int c = 0; c < t->cols; c++) {
        double mean = 0, variance = 0;
        for (int r = 0; r < t->rows; r++) mean += t->data[r * t->cols + c];
        mean /= t->rows;
        for (int r = 0; r < t->rows; r++) {
            double off = t->data[r * t->cols + c] - mean;
            variance += off * off;
        }
        double spread = sqrt(variance / t->rows);
        for (int r = 0; r < t->rows; r++) t->data[r * t->cols + c] = (t->data[r * t->cols + c] - mean) / spread;
    }
}
