/* C += A B in floats, in the order that the native compiler vectorizes. */
#include <stddef.h>

void kernel(size_t m, size_t n, size_t p, float *restrict c, const float *restrict a, const float *restrict b) {
    for (size_t i = 0; i < m; i++)
        for (size_t k = 0; k < p; k++) {
            const float factor = a[i * p + k];
            for (size_t j = 0; j < n; j++) c[i * n + j] += factor * b[k * n + j];
        }
}
