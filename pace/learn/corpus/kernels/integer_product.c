/* A product of bytes, summed in 32 bits. */
#include <stdint.h>

void kernel(int n, int32_t *c, const uint8_t *a, const uint8_t *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int32_t sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
