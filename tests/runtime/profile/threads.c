/* A child and two kinds of thread, each of which works for a fifth of a CPU second.
   The assembly comments keep the compiler from merging the workers. They seldom read the clock, since a
   busy scheduler switches threads at that call, before the tick that would take a sample. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifndef WITHOUT_C11
#include <threads.h>
#endif

#define WORKER(name)                                                 \
    __attribute__((noinline)) static void name(void)                 \
    {                                                                \
        struct timespec time;                                        \
        do {                                                         \
            for (int i = 0; i < 20000000; i++)                       \
                __asm__ volatile("/* " #name " */");                 \
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);           \
        } while (!time.tv_sec && time.tv_nsec < 200000000);          \
    }

WORKER(in_child)
WORKER(in_posix_thread)

static void *start_posix(void *argument)
{
    in_posix_thread();
    return argument;
}

#ifndef WITHOUT_C11
WORKER(in_c11_thread)

static int start_c11(void *argument)
{
    in_c11_thread();
    return *(int *)argument;
}
#endif

int main(void)
{
    int given = -7, result = given;
    pthread_t posix;
    if (!fork()) {
        in_child();
        _exit(0);
    }
    pthread_create(&posix, NULL, start_posix, NULL);
#ifndef WITHOUT_C11
    thrd_t c11;
    result = 0;
    thrd_create(&c11, start_c11, &given);
    thrd_join(c11, &result);
#endif
    pthread_join(posix, NULL);
    wait(NULL);
    return result != given;
}
