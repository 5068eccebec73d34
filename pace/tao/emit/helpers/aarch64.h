/* Helpers for Linux on AArch64; see common.h. */

/* The fifth and sixth arguments are those of an anonymous mapping. */
static __inline__ long pace_system_call(long number, long a, long b, long c, long d)
{
    register long call __asm__("x8") = number, first __asm__("x0") = a, second __asm__("x1") = b;
    register long third __asm__("x2") = c, fourth __asm__("x3") = d, fifth __asm__("x4") = -1, sixth __asm__("x5") = 0;
    __asm__ __volatile__("svc 0"
                         : "+r"(first)
                         : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                         : "memory");
    return first;
}

enum pace_calls { pace_mmap_call = 222, pace_mprotect_call = 226, pace_munmap_call = 215, pace_getpid_call = 172 };

/* The compilers' own exchange would call libgcc, which a bare `ld` does not link. */
static __inline__ void *pace_exchange(void **place, void *value)
{
    void *old;
    int failed;
    __asm__ __volatile__("1: ldaxr %0, %2\n\tstlxr %w1, %3, %2\n\tcbnz %w1, 1b"
                         : "=&r"(old), "=&r"(failed), "+Q"(*place)
                         : "r"(value)
                         : "memory");
    return old;
}

/* The floating-point modes and exception flags of this thread. */
static __inline__ unsigned long pace_environment(void)
{
    unsigned long control, status;
    __asm__ __volatile__("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status) : : "memory");
    return control << 32 | status;
}

static __inline__ void pace_set_environment(unsigned long environment)
{
    __asm__ __volatile__("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(environment >> 32), "r"(environment & ~0u) : "memory");
}
