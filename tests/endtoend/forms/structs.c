/* Arrays and bounds that are reached through structs. */
#include "form.h"

typedef struct { int rows, cols; double *data; } Matrix;
KERNEL void kernel(Matrix *c, const Matrix *a, const Matrix *b) {
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < b->cols; j++)
            for (int k = 0; k < a->cols; k++)
                c->data[i * c->cols + j] += a->data[i * a->cols + k] * b->data[k * b->cols + j];
}

int main(void) {
    Matrix c = {M, N, doubles(M * N)}, a = {M, P, doubles(M * P)}, b = {P, N, doubles(P * N)};
    kernel(&c, &a, &b);
    SHOW(c.data, M * N);
}
