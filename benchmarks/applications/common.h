/* Each application makes its own input, and prints a hash of its output. Its one argument scales its work. */
#ifndef COMMON_H
#define COMMON_H
#include <stdio.h>
#include <stdlib.h>

static inline double uniform(void) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (double)(state >> 11) / 9007199254740992.0;
}

static inline int scaled(int argc, char **argv, int usual) {
    int count = argc > 1 ? (int)(atof(argv[1]) * usual) : usual;
    return count > 0 ? count : 1;
}

static inline void print_hash(const void *data, size_t bytes) {
    unsigned long long hash = 14695981039346656037ULL;
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 1099511628211ULL;
    printf("%016llx\n", hash);
}
#endif
