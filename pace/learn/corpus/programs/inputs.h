/* Repeatable inputs for the programs whose loops are counted. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline uint32_t draw(uint32_t limit) {
    static uint64_t state = 2024;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % limit;
}

static inline double uniform(void) { return draw(1 << 24) / 16777216.0; }

/* Low values are the likeliest, as with the words of a language. */
static inline uint32_t skewed(uint32_t limit) { return (uint32_t)pow(limit, uniform()) - 1; }

static inline void *allocate(size_t count, size_t size) {
    void *data = calloc(count + 1, size);
    if (!data) abort();
    return data;
}

/* A size from the command line, so that no compiler knows it. */
static inline int argument(int argc, char **argv, int place, int usual) { return place < argc ? atoi(argv[place]) : usual; }

/* Writes the word with that number, and gives its length. It needs 12 bytes. */
static inline int spell(char *out, uint32_t number) {
    uint32_t bits = number * 2654435761u + 12345;
    int length = 2 + (int)(bits >> 28) % (number < 30 ? 3 : 9);
    for (int at = 0; at < length; at++, bits = bits * 1664525u + 1013904223u) out[at] = "etaoinshrdlucmfwypvb"[(bits >> 20) % 20];
    out[length] = 0;
    return length;
}

/* Lines of words, with a zero at the end. */
static inline char *prose(size_t size) {
    char *text = allocate(size + 16, 1);
    for (size_t at = 0; at < size;) {
        at += (size_t)spell(text + at, skewed(3000));
        text[at++] = draw(10) ? ' ' : '\n';
    }
    text[size] = 0;
    return text;
}
