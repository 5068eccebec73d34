/* Memory and the process's number straight from the kernel; see common.h. No name of the program's can capture
   these calls, and errno stays as it is. */

/* Readable and writable, but for the last `fence` bytes. Null if the memory cannot be had. */
static __inline__ void *pace_map(unsigned long bytes, unsigned long fence)
{
    enum pace_calls map = pace_mmap_call, protect = pace_mprotect_call;
    long start = pace_system_call(map, 0, (long)bytes, 3, 0x22); /* Private and anonymous. */
    if ((unsigned long)start > -4096UL)
        return 0;
    pace_system_call(protect, start + (long)(bytes - fence), (long)fence, 0, 0);
    return (void *)start;
}

static __inline__ void pace_unmap(void *start, unsigned long bytes)
{
    enum pace_calls call = pace_munmap_call;
    pace_system_call(call, (long)start, (long)bytes, 0, 0);
}

static __inline__ long pace_process(void)
{
    enum pace_calls call = pace_getpid_call;
    return pace_system_call(call, 0, 0, 0, 0);
}
