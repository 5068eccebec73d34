/* C += A B over complex numbers that are stored as pairs. */
typedef struct { double re, im; } Complex;

void kernel(int n, Complex *c, const Complex *a, const Complex *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                c[i * n + j].re += a[i * n + k].re * b[k * n + j].re - a[i * n + k].im * b[k * n + j].im;
                c[i * n + j].im += a[i * n + k].re * b[k * n + j].im + a[i * n + k].im * b[k * n + j].re;
            }
}
