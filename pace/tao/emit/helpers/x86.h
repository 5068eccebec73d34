/* Helpers for x86 processors; see common.h. */

/* The floating-point modes and exception flags of this thread. The x87 unit's flags are counted as SSE's. */
static __inline__ unsigned long pace_environment(void)
{
    unsigned int sse;
    unsigned short control, status;
    __asm__ __volatile__("stmxcsr %0; fnstcw %1; fnstsw %2" : "=m"(sse), "=m"(control), "=m"(status) : : "memory");
    return sse | (status & 0x3f) | (unsigned long)control << 16;
}

static __inline__ void pace_set_environment(unsigned long environment)
{
    unsigned int sse = environment & 0xffff;
    unsigned short control = (unsigned short)(environment >> 16);
    __asm__ __volatile__("fnclex; ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(control) : "memory");
}
