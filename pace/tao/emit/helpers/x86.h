/* Helpers for x86 processors; see common.h. */

/* The floating-point modes and exception flags of this thread. The x87 unit's flags are counted as SSE's. */
static __inline__ unsigned long pace_environment(void)
{
    unsigned int sse;
    unsigned short control, status;
    __asm__ __volatile__("stmxcsr %0; fnstcw %1; fnstsw %2" : "=m"(sse), "=m"(control), "=m"(status) : : "memory");
    return sse | (status & 0x3f) | (unsigned long)control << 16;
}

static __inline__ __attribute__((__always_inline__)) unsigned int pace_flags(void)
{
    unsigned int sse;
    __asm__ __volatile__("stmxcsr %0" : "=m"(sse) : : "memory");
    return sse;
}

static __inline__ void pace_set_environment(unsigned long environment)
{
    unsigned int sse = environment & 0xffff;
    unsigned short control = (unsigned short)(environment >> 16);
    __asm__ __volatile__("fnclex; ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(control) : "memory");
}

/* Stores the first bytes of a vector, in multiples of four. AVX2's masked store would take several times as long on
   AMD's processors, and on any it delays a load from the bytes that it leaves alone. */
static __inline__ __attribute__((__always_inline__, __target__("avx2"))) void
pace_store_first_16(void *place, int __attribute__((__vector_size__(16))) value, long long bytes)
{
    typedef long long halves __attribute__((__vector_size__(16)));
    typedef int whole __attribute__((__vector_size__(16), __aligned__(1), __may_alias__));
    typedef long long half __attribute__((__aligned__(1), __may_alias__));
    typedef int quarter __attribute__((__aligned__(1), __may_alias__));
    int word = value[0];
    if (bytes & 16) {
        *(whole *)place = value;
        return;
    }
    if (bytes & 8) {
        *(half *)place = ((halves)value)[0];
        place = (char *)place + 8;
        word = value[2];
    }
    if (bytes & 4)
        *(quarter *)place = word;
}

static __inline__ __attribute__((__always_inline__, __target__("avx2"))) void
pace_store_first_32(void *place, int __attribute__((__vector_size__(32))) value, long long bytes)
{
    typedef int whole __attribute__((__vector_size__(32), __aligned__(1), __may_alias__));
    typedef int half __attribute__((__vector_size__(16), __aligned__(1), __may_alias__));
    half part = __builtin_ia32_vextractf128_si256(value, 0);
    if (bytes & 32) {
        *(whole *)place = value;
        return;
    }
    if (bytes & 16) {
        *(half *)place = part;
        place = (char *)place + 16;
        part = __builtin_ia32_vextractf128_si256(value, 1);
    }
    pace_store_first_16(place, part, bytes & 15);
}
