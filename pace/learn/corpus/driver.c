/* Times calls of a kernel. TYPES are its parameters, COUNT is their number, and ARGUMENTS takes them from `slot`. */
#define _POSIX_C_SOURCE 199309L
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef union {
    int64_t integer;
    double real;
    void *pointer;
} Slot;

/* Calls the kernel on each set of arguments, and gives the seconds for one call. */
double drive(void (*kernel)(TYPES), int sets, const Slot *slot) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int set = 0; set < sets; set++, slot += COUNT) kernel(ARGUMENTS);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec)) / sets;
}
