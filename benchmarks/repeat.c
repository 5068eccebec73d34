/* A program around a kernel. It makes argv[1] calls, each on the same data, and prints each one's seconds.
   ARRAYS lists {bytes, is written}; the file N.data holds array N; CALL calls the kernel on `array[N]`. */
#define _POSIX_C_SOURCE 200112L
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void kernel(PARAMETERS);

static const struct {
    size_t bytes;
    int is_written;
} arrays[] = {ARRAYS};
enum { COUNT = sizeof arrays / sizeof *arrays };

static void *loaded(int number) {
    char name[32];
    void *data;
    snprintf(name, sizeof name, "%d.data", number);
    FILE *file = fopen(name, "rb");
    if (!file || posix_memalign(&data, 64, arrays[number].bytes) || !fread(data, arrays[number].bytes, 1, file)) {
        perror(name);
        exit(1);
    }
    fclose(file);
    return data;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    void *array[COUNT], *initial[COUNT];
    for (int n = 0; n < COUNT; n++) {
        array[n] = loaded(n);
        initial[n] = arrays[n].is_written ? loaded(n) : NULL;
    }
    for (int calls = argc > 1 ? atoi(argv[1]) : 1; calls > 0; calls--) {
        for (int n = 0; n < COUNT; n++)
            if (initial[n]) memcpy(array[n], initial[n], arrays[n].bytes);
        double start = now();
        CALL;
        printf("%.9f\n", now() - start);
    }
    return 0;
}
