/* Calls each generated program, and prints a hash of all the memory that it was given.
 * A block of memory touches an unmapped page at one end, and has a hashed margin at the other.
 * With EXACT_BLOCKS, for AddressSanitizer, blocks come from malloc instead. */
#define _DEFAULT_SOURCE
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "prelude.h"

enum { DOUBLE, FLOAT, INT, LONG };
/* The bytes of each kind of element. */
static const size_t kinds[] = {8, 4, 4, 8, 4, 8, 2, 2, 1, 1};

struct block {
    char *start, *data;
    size_t bytes, count;
    int kind;
};

unsigned short pick[600];
static uint64_t state, hash;
static void *tables[2 * MAX_ARRAYS];
static int table_count;

static uint64_t next(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

void keep_integer(long value) {
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15u;
    hash ^= hash >> 29;
}

void keep_real(double value) {
    long bits = -1;
    if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
    keep_integer(bits);
}

void copy_bytes(void *to, const void *from, unsigned long count) { memcpy(to, from, count); }

void *point_at(const struct call *call, void *rows, long count, long row_bytes) {
    void **table = tables[table_count++] = malloc(count * sizeof *table);
    for (long i = 0; i < count; i++) table[i] = (char *)rows + (call->rows == 1 ? count - 1 - i : i) * row_bytes;
    /* No random number is drawn here, since compilers evaluate a call's arguments in different orders. */
    if (call->rows == 2 && count > 1) table[(row_bytes / 8 + 1) % count] = table[count / 3];
    return table;
}

#ifdef EXACT_BLOCKS
static void place(struct block *block, int slot) {
    (void)slot;
    block->bytes = block->count * kinds[block->kind];
    block->start = block->data = malloc(block->bytes);
}

static void release(struct block *block) { free(block->start); }
#else
static void place(struct block *block, int slot) {
    enum { FENCE = 1 << 16, ROOM = 1 << 27, MARGIN = 256 };
    static char *rooms[MAX_ARRAYS];
    if (!rooms[slot]) {
        char *all = mmap(NULL, ROOM + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (all == MAP_FAILED || mprotect(all + FENCE, ROOM, PROT_READ | PROT_WRITE)) abort();
        rooms[slot] = all + FENCE;
    }
    int at_end = next() % 4 != 0;
    block->bytes = block->count * kinds[block->kind] + MARGIN;
    block->start = at_end ? rooms[slot] + ROOM - block->bytes : rooms[slot];
    block->data = at_end ? block->start + MARGIN : block->start;
}

static void release(struct block *block) { (void)block; }
#endif

/* Reals fill the mantissa, so that a reordered sum shows, and some are zeros of either sign.
 * Signed integers that arithmetic could overflow stay within FILLED of arithmetic.py. */
static void fill(const struct block *block) {
    size_t width = kinds[block->kind];
    for (size_t i = 0; i < block->bytes / width; i++) {
        uint64_t bits = next() % 16 ? next() : 0;
        double real = bits ? (double)(int64_t)bits / 0x1p63 : next() % 2 ? 0.0 : -0.0;
        int small = bits ? (int)(bits % 61) - 30 : 0;
        switch (block->kind) {
        case DOUBLE: ((double *)block->start)[i] = real; break;
        case FLOAT: ((float *)block->start)[i] = (float)real; break;
        case INT: ((int *)block->start)[i] = small; break;
        case LONG: ((long *)block->start)[i] = small; break;
        default: memcpy(block->start + i * width, &bits, width);
        }
    }
}

/* Hashes a block, and says whether all of it is finite. */
static int keep_block(const struct block *block) {
    int finite = 1;
    for (size_t i = 0; i < block->bytes / (block->kind <= FLOAT ? kinds[block->kind] : 1); i++)
        if (block->kind <= FLOAT) {
            double real = block->kind == DOUBLE ? ((double *)block->start)[i] : ((float *)block->start)[i];
            finite &= isfinite(real) != 0;
            keep_real(real);
        } else
            keep_integer((unsigned char)block->start[i]);
    return finite;
}

/* Reads what `encode` of calls.py wrote, and gives the start of the next call's numbers. */
static const int *run_call(const struct program *program, const int *number) {
    struct call call = {{number[0], number[1], number[2], number[3]}, number[4], number[5], {0}, {0}};
    struct block blocks[MAX_ARRAYS];
    int count = number[6], finite = 1;
    if (count > MAX_ARRAYS) abort();
    number += 7;
    hash = 0;
    for (int b = 0; b < count; b++, number += 2) {
        /* A block's data do not depend on the other calls, so that shrinking can drop them. */
        state = (uint64_t)program->seed * 1000003 + (uint64_t)number[1] * MAX_ARRAYS + b;
        blocks[b] = (struct block){.kind = number[0], .count = number[1]};
        place(&blocks[b], b);
        fill(&blocks[b]);
    }
    for (int a = 0; a < count; a++, number += 3) {
        if (number[0] >= 0) call.data[a] = blocks[number[0]].data + number[1] * kinds[blocks[a].kind];
        call.stride[a] = number[2];
    }
    errno = 0;
    program->enter(&call);
    /* An OpenMP runtime can leave other values as it starts. */
    int error = errno == EDOM || errno == ERANGE ? errno : 0;
    for (int b = 0; b < count; b++) {
        finite &= keep_block(&blocks[b]);
        release(&blocks[b]);
    }
    while (table_count) free(tables[--table_count]);
    printf("%ld sizes %d %d %d %d errno %d hash %016llx %s\n", program->seed, call.size[0], call.size[1], call.size[2],
           call.size[3], error, (unsigned long long)hash, finite ? "finite" : "special");
    return number;
}

int main(void) {
    for (size_t i = 0; i < sizeof pick / sizeof *pick; i++) pick[i] = (unsigned short)next();
    for (const struct program *program = programs; program->enter; program++) {
        fprintf(stderr, "program %ld\n", program->seed);
        const int *number = program->numbers;
        for (int c = 0; c < program->calls; c++) number = run_call(program, number);
    }
}
