/* PIN_*(x) makes the compiler hold x in a register and forget its value, so that no operation on it is folded away. */
#ifndef PACE_REGISTERS_H
#define PACE_REGISTERS_H

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif
typedef double vector __attribute__((vector_size(VECTOR_BYTES)));

#define PIN_INTEGER(x) __asm__ volatile("" : "+r"(x))

#if defined __AVX512F__
#define PIN_FLOATING(x) __asm__ volatile("" : "+v"(x))
#elif defined __SSE2__
#define PIN_FLOATING(x) __asm__ volatile("" : "+x"(x))
#elif defined __aarch64__
#define PIN_FLOATING(x) __asm__ volatile("" : "+w"(x))
#endif

#endif
