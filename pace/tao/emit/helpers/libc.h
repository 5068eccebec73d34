/* What linux.h does, through the C library; see common.h. */

static __inline__ void *pace_map(unsigned long bytes, unsigned long fence)
{
    extern void *pace_mmap(void *, unsigned long, int, int, int, long long) __asm__("mmap");
    extern int pace_mprotect(void *, unsigned long, int) __asm__("mprotect");
    int saved = *pace_errno();
    void *start = pace_mmap(0, bytes, 3, 0x22, -1, 0);
    if (start != (void *)-1L)
        pace_mprotect((char *)start + bytes - fence, fence, 0);
    *pace_errno() = saved;
    return start == (void *)-1L ? 0 : start;
}

static __inline__ void pace_unmap(void *start, unsigned long bytes)
{
    extern int pace_munmap(void *, unsigned long) __asm__("munmap");
    pace_munmap(start, bytes);
}

static __inline__ long pace_process(void)
{
    extern int pace_getpid(void) __asm__("getpid");
    return pace_getpid();
}
