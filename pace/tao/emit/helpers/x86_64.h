/* Helpers for Linux on x86-64; see common.h. */

/* The fifth and sixth arguments are those of an anonymous mapping. */
static __inline__ long pace_system_call(long number, long a, long b, long c, long d)
{
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = -1, sixth __asm__("r9") = 0;
    __asm__ __volatile__("syscall"
                         : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                         : "rcx", "r11", "memory");
    return number;
}

enum pace_calls { pace_mmap_call = 9, pace_mprotect_call = 10, pace_munmap_call = 11, pace_getpid_call = 39 };

/* The bytes in the widest vectors that the processor has and the kernel saves: 16, 32 for AVX2, or 64 for AVX-512 F,
   DQ, BW and VL. The compilers' own test would need a symbol of libgcc's, which a bare `ld` does not link. */
__attribute__((__noinline__, __cold__)) static int pace_ask_vector_bytes(void)
{
    unsigned int leaves, basic, saved, extended, unused[3];
    __asm__("cpuid" : "=a"(leaves), "=b"(unused[0]), "=c"(unused[1]), "=d"(unused[2]) : "0"(0));
    __asm__("cpuid" : "=a"(unused[0]), "=b"(unused[1]), "=c"(basic), "=d"(unused[2]) : "0"(1));
    if (leaves < 7 || (basic & 0x18000000) != 0x18000000) /* AVX and OSXSAVE */
        return 16;
    __asm__ __volatile__("xgetbv" : "=a"(saved), "=d"(unused[0]) : "c"(0));
    __asm__("cpuid" : "=a"(unused[0]), "=b"(extended), "=c"(unused[1]), "=d"(unused[2]) : "0"(7), "2"(0));
    if ((saved & 0x6) != 0x6 || !(extended & 0x20))
        return 16;
    return (saved & 0xe0) == 0xe0 && (extended & 0xc0030000) == 0xc0030000 ? 64 : 32;
}

static __inline__ int pace_vector_bytes(void)
{
    static int known;
    int bytes = __atomic_load_n(&known, 0);
    if (!bytes)
        __atomic_store_n(&known, bytes = pace_ask_vector_bytes(), 0);
    return bytes;
}
