/* Interpolates in a table, with an assertion on each argument. */
#include <assert.h>

void kernel(int n, int size, float *out, const float *x, const float *table) {
    for (int i = 0; i < n; i++) {
        assert(x[i] >= 0 && x[i] <= 1);
        float place = x[i] * (size - 2);
        int cell = (int)place;
        out[i] = table[cell] + (place - cell) * (table[cell + 1] - table[cell]);
    }
}
