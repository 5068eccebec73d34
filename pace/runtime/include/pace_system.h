/* What the runtime needs of Linux and its C library.

   Like the rest of the runtime, this is also spliced into preprocessed text of any C standard, without its
   directives. So it includes no system header, uses no macro, and declares the library under names of its own. */
#ifndef PACE_SYSTEM_H
#define PACE_SYSTEM_H

struct pace_rt_time {
    long seconds, nanoseconds;
};

struct pace_rt_usage {
    long before[8], minor_faults, major_faults, between[7], preemptions, spare[16];
};

extern int *pace_rt_errno(void) __asm__("__errno_location");
extern int pace_rt_clock(int, struct pace_rt_time *) __asm__("clock_gettime");
extern int pace_rt_get_usage(int, struct pace_rt_usage *) __asm__("getrusage");
extern int pace_rt_get_limit(int, unsigned long *) __asm__("getrlimit");
extern int pace_rt_process(void) __asm__("getpid");
extern int pace_rt_at_fork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
extern char *pace_rt_variable(const char *) __asm__("secure_getenv");
/* Modes have glibc's `c`: a thread must not be cancelled in a nest, where its source has no point for that. */
extern void *pace_rt_open(const char *, const char *) __asm__("fopen");
extern unsigned long pace_rt_read(void *, unsigned long, unsigned long, void *) __asm__("fread");
extern unsigned long pace_rt_write(const void *, unsigned long, unsigned long, void *) __asm__("fwrite");
extern int pace_rt_print(void *, const char *, ...) __asm__("fprintf");
extern int pace_rt_say(int, const char *, ...) __asm__("dprintf");
extern int pace_rt_close(void *) __asm__("fclose");
extern int pace_rt_rename(const char *, const char *) __asm__("rename");
extern int pace_rt_remove(const char *) __asm__("remove");
extern int pace_rt_make_folder(const char *, unsigned) __asm__("mkdir");

enum { pace_rt_wall_clock = 1, pace_rt_thread_clock = 3, pace_rt_path_bytes = 1024 };

/* The memory orders, whose usual names are macros. */
enum { pace_rt_relaxed = 0, pace_rt_acquire = 2, pace_rt_release = 3, pace_rt_ordered = 4 };

static __inline__ long long pace_rt_now(int clock)
{
    struct pace_rt_time time = {0, 0};
    pace_rt_clock(clock, &time);
    return time.seconds * 1000000000LL + time.nanoseconds;
}

/* Numbers within a factor of two get the same class: the number of their bits. */
static __inline__ int pace_rt_magnitude(long long value)
{
    return value > 0 ? 64 - __builtin_clzll((unsigned long long)value) : 0;
}

/* Opens a file beside `path` for `pace_rt_publish`. Null under a limit on file sizes, whose signal would be fatal. */
static __inline__ void *pace_rt_draft(const char *path, char *draft)
{
    unsigned long limit[4] = {0, 0, 0, 0};
    const char *form = "%s.%d-%lld.tmp";
    if (pace_rt_get_limit(1, limit) || limit[0] < 1UL << 24 ||
        __builtin_snprintf(draft, pace_rt_path_bytes, form, path, pace_rt_process(), pace_rt_now(pace_rt_wall_clock)) >=
            pace_rt_path_bytes)
        return 0;
    return pace_rt_open(draft, "wxec");
}

/* Readers see the old file or the new one, never a part. */
static __inline__ void pace_rt_publish(void *file, int is_whole, const char *draft, const char *path)
{
    if (pace_rt_close(file) || !is_whole || pace_rt_rename(draft, path))
        pace_rt_remove(draft);
}

#endif
