/* Calls each generated program, and prints a hash of all the memory that it was given, and the exceptions it raised.
 * Each program has a process of its own, so that neither its crash nor its threads affect the next.
 * A block of memory touches an unmapped page at one end, and has a hashed margin at the other.
 * With EXACT_BLOCKS, for AddressSanitizer, blocks come from malloc instead. */
#define _DEFAULT_SOURCE
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "prelude.h"

void omp_set_num_threads(int) __attribute__((weak));

enum { PROGRAM_SECONDS = 30 };
enum data { PLAIN, POSITIVE, ZEROS, LARGE, HUGE_VALUES, TINY, INFINITIES, NANS };
enum mode { DEFAULT_MODE, FLUSH_TO_ZERO, TOWARD_ZERO };
enum edge { EITHER_EDGE, END, START };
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
static void place(struct block *block, int slot, enum edge edge) {
    (void)slot, (void)edge;
    block->bytes = block->count * kinds[block->kind];
    block->start = block->data = malloc(block->bytes);
}

static void release(struct block *block) { free(block->start); }
#else
static void place(struct block *block, int slot, enum edge edge) {
    enum { FENCE = 1 << 16, ROOM = 1 << 27, MARGIN = 256 };
    static char *rooms[MAX_ARRAYS];
    if (!rooms[slot]) {
        char *all = mmap(NULL, ROOM + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (all == MAP_FAILED || mprotect(all + FENCE, ROOM, PROT_READ | PROT_WRITE)) abort();
        rooms[slot] = all + FENCE;
    }
    int at_end = edge == EITHER_EDGE ? next() % 4 != 0 : edge == END;
    block->bytes = block->count * kinds[block->kind] + MARGIN;
    block->start = at_end ? rooms[slot] + ROOM - block->bytes : rooms[slot];
    block->data = at_end ? block->start + MARGIN : block->start;
}

static void release(struct block *block) { (void)block; }
#endif

/* The product of two large values overflows, as does the sum of two huge ones. That of two tiny ones underflows.
 * None is subnormal: with flushing to zero, it would show whether a compiler drops a multiplication by one. */
static double special(enum data data, int kind) {
    switch (data) {
    case LARGE: return kind == FLOAT ? 1e30 : 1e200;
    case HUGE_VALUES: return 0.75 * (kind == FLOAT ? FLT_MAX : DBL_MAX);
    case TINY: return 1.3 * (kind == FLOAT ? FLT_MIN : DBL_MIN);
    case INFINITIES: return INFINITY;
    default: return NAN;
    }
}

/* Reals fill the mantissa, so that a reordered sum shows, and some are zeros of either sign.
 * A block's special values have one sign, mostly plus, so that one comparison can skip them all.
 * Signed integers that arithmetic could overflow stay within FILLED of arithmetic.py. */
static void fill(const struct block *block, enum data data) {
    size_t width = kinds[block->kind];
    int has_special = data >= LARGE && next() % 3, rarity = next() % 2 ? 4 : 32, sign = next() % 4 ? 1 : -1;
    for (size_t i = 0; i < block->bytes / width; i++) {
        uint64_t bits = data == POSITIVE || next() % (data == ZEROS ? 2 : 16) ? next() : 0;
        double real = bits ? (double)(int64_t)bits / 0x1p63 : next() % 2 ? 0.0 : -0.0;
        if (data == POSITIVE) real = 0.25 + 0.75 * fabs(real);
        if (has_special && next() % rarity == 0) real = sign * special(data, block->kind);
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

static void set_mode(enum mode mode) {
    if (mode == TOWARD_ZERO) fesetround(FE_TOWARDZERO);
#ifdef __SSE__
    if (mode == FLUSH_TO_ZERO) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
#endif
}

/* What a program must leave as it was. */
static int current_mode(void) {
#ifdef __SSE__
    return __builtin_ia32_stmxcsr() & ~0x3f;
#else
    return fegetround();
#endif
}

/* Reads what `encode` of calls.py wrote, and gives the start of the next call's numbers. */
static const int *run_call(const struct program *program, const int *number) {
    struct call call = {{number[0], number[1], number[2], number[3]}, number[4], number[5], {0}, {0}};
    struct block blocks[MAX_ARRAYS];
    int threads = number[6], data = number[7], mode = number[8], edge = number[9], count = number[10], finite = 1;
    if (count > MAX_ARRAYS) abort();
    number += 11;
    hash = 0;
    for (int b = 0; b < count; b++, number += 2) {
        /* A block's data do not depend on the other calls, so that shrinking can drop them. */
        state = (uint64_t)program->seed * 1000003 + (uint64_t)number[1] * MAX_ARRAYS + b;
        blocks[b] = (struct block){.kind = number[0], .count = number[1]};
        place(&blocks[b], b, edge);
        fill(&blocks[b], data);
    }
    for (int a = 0; a < count; a++, number += 3) {
        if (number[0] >= 0) call.data[a] = blocks[number[0]].data + number[1] * kinds[blocks[a].kind];
        call.stride[a] = number[2];
    }
    if (omp_set_num_threads) omp_set_num_threads(threads);
    set_mode(mode);
    feclearexcept(FE_ALL_EXCEPT);
    errno = 0;
    program->enter(&call);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    /* An OpenMP runtime can leave other values as it starts. */
    int error = errno == EDOM || errno == ERANGE ? errno : 0;
    keep_integer(current_mode());
    fesetenv(FE_DFL_ENV);
    for (int b = 0; b < count; b++) {
        finite &= keep_block(&blocks[b]);
        release(&blocks[b]);
    }
    while (table_count) free(tables[--table_count]);
    printf("%ld sizes %d %d %d %d errno %d hash %016llx %s raised%s%s%s%s\n", program->seed, call.size[0], call.size[1],
           call.size[2], call.size[3], error, (unsigned long long)hash, finite ? "finite" : "special",
           raised & FE_INVALID ? " invalid" : "", raised & FE_DIVBYZERO ? " divide-by-zero" : "",
           raised & FE_OVERFLOW ? " overflow" : "", raised & FE_UNDERFLOW ? " underflow" : "");
    return number;
}

/* Gives the status of its process. */
static int run_program(const struct program *program) {
    int status;
    pid_t child = fork();
    if (!child) {
        alarm(PROGRAM_SECONDS);
        const int *number = program->numbers;
        for (int c = 0; c < program->calls; c++) number = run_call(program, number);
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) abort();
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < sizeof pick / sizeof *pick; i++) pick[i] = (unsigned short)next();
    for (const struct program *program = programs; program->enter; program++) {
        fprintf(stderr, "program %ld\n", program->seed);
        int status = run_program(program);
        if (status) printf("%ld ended with %d\n", program->seed, status);
    }
}
