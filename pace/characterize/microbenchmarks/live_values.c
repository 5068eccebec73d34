/* Compiled, never run. Function N keeps N values live through four rounds of N additions. Until the compiler spills,
   the two rounds between the labels take one instruction for each addition. */
#include "registers.h"

#if defined INTEGER
typedef unsigned long value;
#define PIN PIN_INTEGER
#elif defined FLOATING
typedef double value;
#define PIN PIN_FLOATING
#else
typedef vector value;
#define PIN PIN_FLOATING
#endif

#define FOUR(F, n, i) F(n, (i)) F(n, (i + 1)) F(n, (i + 2)) F(n, (i + 3))
#define TWELVE(F, n, i) FOUR(F, n, i) FOUR(F, n, i + 4) FOUR(F, n, i + 8)
#define EACH(F, n) TWELVE(F, n, 0) TWELVE(F, n, 12) TWELVE(F, n, 24)

static volatile value port;

#define LOAD(n, i) if (i < n) v[i % n] = port;
#define ADD(n, i) if (i < n) { v[i % n] += v[(i + 1) % n]; PIN(v[i % n]); }
#define STORE(n, i) if (i < n) port = v[i % n];

#define FUNCTION(n)                              \
    void live_##n(void) {                        \
        value v[n];                              \
        EACH(LOAD, n) EACH(ADD, n)               \
        __asm__ volatile("pace_begin_" #n ":");  \
        EACH(ADD, n) EACH(ADD, n)                \
        __asm__ volatile("pace_end_" #n ":");    \
        EACH(ADD, n) EACH(STORE, n)              \
    }

FUNCTION(4) FUNCTION(5) FUNCTION(6) FUNCTION(7) FUNCTION(8) FUNCTION(9) FUNCTION(10) FUNCTION(11)
FUNCTION(12) FUNCTION(13) FUNCTION(14) FUNCTION(15) FUNCTION(16) FUNCTION(17) FUNCTION(18) FUNCTION(19)
FUNCTION(20) FUNCTION(21) FUNCTION(22) FUNCTION(23) FUNCTION(24) FUNCTION(25) FUNCTION(26) FUNCTION(27)
FUNCTION(28) FUNCTION(29) FUNCTION(30) FUNCTION(31) FUNCTION(32) FUNCTION(33) FUNCTION(34) FUNCTION(35)
