/* Goes ahead of a program whose loops are counted. */
#include <stdio.h>
#include <stdlib.h>

enum { PACE_MOST_LOOPS = 1024 };
static unsigned long long pace_entries[PACE_MOST_LOOPS], pace_trips[PACE_MOST_LOOPS];

/* The last line of the output: each loop that was reached, with its entries and its iterations. */
__attribute__((destructor)) static void pace_print_counts(void) {
    printf("\ncounts");
    for (int loop = 0; loop < PACE_MOST_LOOPS; loop++)
        if (pace_entries[loop]) printf(" %d:%llu:%llu", loop, pace_entries[loop], pace_trips[loop]);
    printf("\n");
}

/* The arguments of kernels. Pages that nothing touches cost nothing. */
static inline void *pace_zeros(size_t bytes) {
    void *data = calloc(bytes, 1);
    if (!data) abort();
    return data;
}

/* The part of the standard input that starts at `offset`. */
static inline void *pace_input(long offset, size_t bytes) {
    void *data = pace_zeros(bytes);
    if (fseek(stdin, offset, SEEK_SET) || fread(data, 1, bytes, stdin) != bytes) abort();
    return data;
}

static inline void *pace_rows(void *data, size_t rows, size_t bytes) {
    char **table = pace_zeros(rows * sizeof *table);
    for (size_t row = 0; row < rows; row++) table[row] = (char *)data + row * (bytes / rows);
    return table;
}

struct pace_table {
    int rows, cols;
    void *data;
};
