/* C = A B, with sizes and data in structs. */
typedef struct { int rows, cols; double *data; } Matrix;

void kernel(Matrix *c, const Matrix *a, const Matrix *b) {
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < b->cols; j++) {
            double sum = 0;
            for (int k = 0; k < a->cols; k++) sum += a->data[i * a->cols + k] * b->data[k * b->cols + j];
            c->data[i * c->cols + j] = sum;
        }
}
