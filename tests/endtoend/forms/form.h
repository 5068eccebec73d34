/* Data for the forms, beyond what the traps have. Set-up loops are single, so that `kernel` holds the only nest. */
#ifndef FORM_H
#define FORM_H
#include <string.h>
#include "../../traps/trap.h"

/* Odd and unequal, so that every tile has an edge. */
enum { M = 37, N = 53, P = 29 };

#define SHOW(array, count) show(#array, array, (size_t)(count) * sizeof *(array))

static inline float *floats(size_t count) {
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (float)next_random() / 2147483648.0f - 0.5f;
    return values;
}

static inline unsigned char *bytes(size_t count) {
    unsigned char *values = malloc(count);
    for (size_t i = 0; i < count; i++) values[i] = (unsigned char)next_random();
    return values;
}

static inline double **rows_of(size_t rows, size_t columns) {
    double **row = malloc(rows * sizeof *row);
    for (size_t i = 0; i < rows; i++) row[i] = doubles(columns);
    return row;
}
#endif
