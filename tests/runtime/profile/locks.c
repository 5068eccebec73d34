/* One thread holds a lock of the kind that the argument names for long, and the other wants it for a moment. */
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static omp_lock_t lock;
static volatile int is_held, signals;
static volatile double sink;

#define WORK(name) \
    __attribute__((noinline)) static void name(void) \
    { \
        is_held = 1; \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) \
            for (int i = 0; i < 3000000; i++) \
                sink += i; \
    }

WORK(guarded_work)
WORK(free_work)

static void nap(void)
{
    is_held = 1;
    usleep(200000);
}

static void nothing(void) {}

__attribute__((noinline)) static void locked(const char *kind, int is_writer, void (*work)(void))
{
    if (!strcmp(kind, "critical")) {
#pragma omp critical
        work();
    } else if (!strcmp(kind, "omp_lock")) {
        omp_set_lock(&lock);
        work();
        omp_unset_lock(&lock);
    } else if (!strcmp(kind, "rwlock") || !strcmp(kind, "readers")) {
        (is_writer && !strcmp(kind, "rwlock") ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&rwlock);
        work();
        pthread_rwlock_unlock(&rwlock);
    } else {
        pthread_mutex_lock(&mutex);
        work();
        pthread_mutex_unlock(&mutex);
    }
    sink = 0;
}

static void count(int number)
{
    signals += number == SIGURG;
}

int main(int argc, char **argv)
{
    (void)argc;
    omp_init_lock(&lock);
    if (!strcmp(argv[1], "handler"))
        signal(SIGURG, count), raise(SIGURG);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        locked(argv[1], 1, strcmp(argv[1], "asleep") ? guarded_work : nap);
        free_work();
    } else {
        while (!is_held)
            usleep(100);
        locked(argv[1], 0, nothing);
    }
    printf("%d\n", signals);
}
