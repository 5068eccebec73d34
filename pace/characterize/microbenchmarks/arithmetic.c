/* arithmetic: the time for each operation in one dependent chain (latency) and in many independent ones (issue). */
#include "bench.h"
#include "registers.h"

enum { LAPS = 1024, TRIALS = 24 };

/* Enough chains to fill every pipeline, and few enough to stay in registers. */
#define EIGHT(F, ...) F(0, __VA_ARGS__) F(1, __VA_ARGS__) F(2, __VA_ARGS__) F(3, __VA_ARGS__) \
                      F(4, __VA_ARGS__) F(5, __VA_ARGS__) F(6, __VA_ARGS__) F(7, __VA_ARGS__)
#define TWELVE(F, ...) EIGHT(F, __VA_ARGS__) F(8, __VA_ARGS__) F(9, __VA_ARGS__) F(10, __VA_ARGS__) F(11, __VA_ARGS__)
#define TWENTY(F, ...) TWELVE(F, __VA_ARGS__) F(12, __VA_ARGS__) F(13, __VA_ARGS__) F(14, __VA_ARGS__) \
                       F(15, __VA_ARGS__) F(16, __VA_ARGS__) F(17, __VA_ARGS__) F(18, __VA_ARGS__) F(19, __VA_ARGS__)
#define CHAINS_INTEGER EIGHT
#if defined __aarch64__ || defined __AVX512F__
#define CHAINS_FLOATING TWENTY
#else
#define CHAINS_FLOATING TWELVE
#endif

/* With the operands below, values stay normal and no divisor is trivial. The second operand is in a register, because
   some processors add constants while they rename, in no time. */
#define add(x) x + a
#define multiply(x) x * a
#define fused(x) x * a + b
#define divide(x) b / x

#define COUNT(i, unused) +1
#define DECLARE(i, type, PIN, start) type x##i = (type){0} + start; PIN(x##i);
#define DEPENDENT(i, operation, PIN) x0 = operation(x0); PIN(x0);
#define INDEPENDENT(i, operation, PIN) x##i = operation(x##i); PIN(x##i);

#define KERNEL(name, type, CLASS, operation, STEP, start, first, second)                        \
    static __attribute__((noinline)) double name(void) {                                        \
        const int64_t began = now_ns();                                                         \
        type a = (type){0} + first, b = (type){0} + second;                                     \
        PIN_##CLASS(a);                                                                         \
        PIN_##CLASS(b);                                                                         \
        CHAINS_##CLASS(DECLARE, type, PIN_##CLASS, start)                                       \
        for (int lap = 0; lap < LAPS; lap++) {                                              \
            CHAINS_##CLASS(STEP, operation, PIN_##CLASS) CHAINS_##CLASS(STEP, operation, PIN_##CLASS) \
            CHAINS_##CLASS(STEP, operation, PIN_##CLASS) CHAINS_##CLASS(STEP, operation, PIN_##CLASS) \
        }                                                                                       \
        return (double)(now_ns() - began) / (4 * LAPS * (0 CHAINS_##CLASS(COUNT, 0)));         \
    }

#define INTEGERS(F, name, type)                    \
    F(name, type, INTEGER, add, 1, 3, 0)           \
    F(name, type, INTEGER, multiply, 1, 3, 0)      \
    F(name, type, INTEGER, divide, 40009, 0, 2000000011)

#if defined __FMA__ || defined __aarch64__
#define FUSED(F, name, type) F(name, type, FLOATING, fused, 1.7f, 0.7f, 0.9f)
#else
#define FUSED(F, name, type)
#endif

#ifdef PIN_FLOATING
#define FLOATS(F, name, type)                               \
    F(name, type, FLOATING, add, 1.7f, 0.3f, 0)             \
    F(name, type, FLOATING, multiply, 1.7f, 1.000001f, 0)   \
    F(name, type, FLOATING, divide, 1.7f, 0, 3.1f)          \
    FUSED(F, name, type)
#else
#define FLOATS(F, name, type)
#endif

#ifdef VECTORS_ONLY
#define ALL(F) FLOATS(F, vector, vector)
#else
#define ALL(F) INTEGERS(F, int32, uint32_t) INTEGERS(F, int64, uint64_t) \
               FLOATS(F, float, float) FLOATS(F, double, double) FLOATS(F, vector, vector)
#endif

#define DEFINE(name, type, CLASS, operation, ...)                                        \
    KERNEL(name##_##operation##_latency, type, CLASS, operation, DEPENDENT, __VA_ARGS__) \
    KERNEL(name##_##operation##_issue, type, CLASS, operation, INDEPENDENT, __VA_ARGS__)
ALL(DEFINE)
KERNEL(cycle, uintptr_t, INTEGER, add, DEPENDENT, 1, 3, 0)

/* The clock changes with load and heat, so it is sampled in turn with each kernel, and just as often. */
static void report(const char *name, double (*kernel)(void)) {
    const int64_t deadline = now_ns() + 1000000;
    double best = kernel(), best_cycle = cycle();
    for (int trial = 1; trial < TRIALS && now_ns() < deadline; trial++) {
        best = least(best, kernel());
        best_cycle = least(best_cycle, cycle());
    }
    printf("%s %g\n%s.cycle %g\n", name, best, name, best_cycle);
}

#define REPORT(name, type, CLASS, operation, ...)                          \
    report(#name "." #operation ".latency", name##_##operation##_latency); \
    report(#name "." #operation ".issue", name##_##operation##_issue);

int main(void) {
    ALL(REPORT)
    return 0;
}
