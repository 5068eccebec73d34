/* Helpers that take and return structs. */
#include "form.h"

typedef struct { double re, im; } Complex;
typedef struct { int rows, cols; Complex *data; } Matrix;
static inline Complex get(Matrix m, int i, int j) { return m.data[i * m.cols + j]; }
static inline Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
static inline Complex turned(Complex a, double by) {
    Complex old = a;
    a.re = -by * old.im, a.im = by * old.re;
    return a;
}
KERNEL void kernel(Complex *y, Matrix a, const double *x) {
    for (int j = 0; j < a.cols; j++)
        for (int i = 0; i < a.rows; i++) y[j] = plus(turned(get(a, i, j), x[i]), y[j]);
}

int main(void) {
    double *y = doubles(2 * N);
    kernel((Complex *)y, (Matrix){M, N, (Complex *)doubles(2 * M * N)}, doubles(M));
    SHOW(y, 2 * N);
}
