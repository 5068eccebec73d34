/* Complex numbers as pairs. */
#include "form.h"

typedef struct { double re, im; } Complex;
KERNEL void kernel(int n, Complex *c, const Complex *a, const Complex *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                c[i * n + j].re += a[i * n + k].re * b[k * n + j].re - a[i * n + k].im * b[k * n + j].im;
                c[i * n + j].im += a[i * n + k].re * b[k * n + j].im + a[i * n + k].im * b[k * n + j].re;
            }
}

int main(void) {
    double *c = doubles(2 * P * P);
    kernel(P, (Complex *)c, (Complex *)doubles(2 * P * P), (Complex *)doubles(2 * P * P));
    SHOW(c, 2 * P * P);
}
