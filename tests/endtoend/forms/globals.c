/* Global bounds and pointers, and a static array. */
#include "form.h"

int rows, cols;
double *field;
static double scaled[64][64];
KERNEL void kernel(void) {
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < rows; i++) scaled[i][j] = 0.3 * field[i * cols + j];
}

int main(void) {
    rows = M, cols = N, field = doubles(M * N);
    kernel();
    SHOW(scaled, 64);
}
