/* The kernels that OpenBLAS can do, each with its kernel's parameters. PREFIX is that of numpy's 64-bit build. */
#include <stddef.h>
#include <stdint.h>

#define PASTE(prefix, name) prefix##name##64_
#define EXPAND(prefix, name) PASTE(prefix, name)
#define BLAS(name) EXPAND(PREFIX, name)

typedef int64_t Size;
enum { ROWS = 101, PLAIN = 111, TRANSPOSED = 112, UPPER = 121, LOWER = 122, NON_UNIT = 131, LEFT = 141 };

void BLAS(dgemm)(int, int, int, Size, Size, Size, double, const double *, Size, const double *, Size, double, double *,
                 Size);
void BLAS(sgemm)(int, int, int, Size, Size, Size, float, const float *, Size, const float *, Size, float, float *, Size);
void BLAS(dsyrk)(int, int, int, Size, Size, double, const double *, Size, double, double *, Size);
void BLAS(dsyr2k)(int, int, int, Size, Size, double, const double *, Size, const double *, Size, double, double *, Size);
void BLAS(dsymm)(int, int, int, Size, Size, double, const double *, Size, const double *, Size, double, double *, Size);
void BLAS(dtrmm)(int, int, int, int, int, Size, Size, double, const double *, Size, double *, Size);
void BLAS(dtrsm)(int, int, int, int, int, Size, Size, double, const double *, Size, double *, Size);
void BLAS(sgemv)(int, int, Size, Size, float, const float *, Size, const float *, Size, float, float *, Size);
void BLAS(dsymv)(int, int, Size, double, const double *, Size, const double *, Size, double, double *, Size);

#define PRODUCT(name, type, gemm, a_form, lda, b_form, ldb)                             \
    void name(int m, int n, int p, type *c, const type *a, const type *b) {             \
        BLAS(gemm)(ROWS, a_form, b_form, m, n, p, 1, a, lda, b, ldb, 1, c, n);          \
    }
PRODUCT(double_nn, double, dgemm, PLAIN, p, PLAIN, n)
PRODUCT(double_tn, double, dgemm, TRANSPOSED, m, PLAIN, n)
PRODUCT(double_nt, double, dgemm, PLAIN, p, TRANSPOSED, p)
PRODUCT(float_nn, float, sgemm, PLAIN, p, PLAIN, n)
PRODUCT(float_tn, float, sgemm, TRANSPOSED, m, PLAIN, n)
PRODUCT(float_nt, float, sgemm, PLAIN, p, TRANSPOSED, p)

void gemm(int m, int n, int p, double alpha, double beta, double *c, const double *a, const double *b) {
    BLAS(dgemm)(ROWS, PLAIN, PLAIN, m, n, p, alpha, a, p, b, n, beta, c, n);
}

void textbook(int m, int n, int p, double *c, const double *a, const double *b) { gemm(m, n, p, 1, 0, c, a, b); }

void gemm_rowwise(size_t m, size_t n, size_t p, float *c, const float *a, const float *b) {
    float_nn((int)m, (int)n, (int)p, c, a, b);
}

void product_chain(int n, double *d, double *ab, const double *a, const double *b, const double *c) {
    textbook(n, n, n, ab, a, b);
    textbook(n, n, n, d, ab, c);
}

void syrk(int n, int p, double *c, const double *a) { BLAS(dsyrk)(ROWS, LOWER, PLAIN, n, p, 1, a, p, 1, c, n); }

void syr2k(int n, int p, double *c, const double *a, const double *b) {
    BLAS(dsyr2k)(ROWS, UPPER, TRANSPOSED, n, p, 1, a, n, b, n, 1, c, n);
}

void symm(int m, int n, double *c, const double *s, const double *b) {
    BLAS(dsymm)(ROWS, LEFT, LOWER, m, n, 1, s, m, b, n, 1, c, n);
}

void trmm(int m, int n, double *b, const double *u) {
    BLAS(dtrmm)(ROWS, LEFT, UPPER, PLAIN, NON_UNIT, m, n, 1, u, m, b, n);
}

void trsm(int m, int n, double *b, const double *l) {
    BLAS(dtrsm)(ROWS, LEFT, LOWER, PLAIN, NON_UNIT, m, n, 1, l, m, b, n);
}

void gemv(int m, int n, float *y, const float *a, const float *x) {
    BLAS(sgemv)(ROWS, PLAIN, m, n, 1, a, n, x, 1, 0, y, 1);
}

void symv(int n, double *y, const double *s, const double *x) { BLAS(dsymv)(ROWS, LOWER, n, 1, s, n, x, 1, 1, y, 1); }
