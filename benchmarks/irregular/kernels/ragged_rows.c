/* Normalizes rows that an array of structs points to. */
#include <math.h>

struct row {
    long length;
    float *data;
};

void kernel(int n, struct row *rows, int width, float *data) {
    for (int i = 0; i < n; i++) rows[i] = (struct row){width - i % 8, data + i * width};
    for (int i = 0; i < n; i++)
        for (int j = 0; j < rows[i].length; j++)
            if (rows[i].data[j] > 0.5f) rows[i].data[j] = 0.5f + sqrtf(rows[i].data[j] - 0.5f) / 4;
}
