/* The part of the sampler that blames the time that threads wait for a lock on the code that holds the lock.

   Waiters keep an account in the lock's slot. The holder takes what has accrued whenever it is sampled, and when it
   releases the lock. So a long critical section is blamed line by line, and a short one at its end. */
#include "sampler.h"

#include <pthread.h>

#define OPENMP_FUNCTIONS(X) \
    X(omp_set_lock) X(omp_unset_lock) X(omp_set_nest_lock) X(omp_unset_nest_lock) X(GOMP_critical_start) \
    X(GOMP_critical_end) X(GOMP_critical_name_start) X(GOMP_critical_name_end) X(__kmpc_critical) X(__kmpc_end_critical)
#include "../callers.h"

enum { SLOTS = 1024, RECENT = 4, WAITER_BITS = 14, WAITERS = (1 << WAITER_BITS) - 1 };
/* A thread logs its blame once it has come to so many nanoseconds, which spares most releases the unwinding. */
enum { LEAST_BLAME = 500000 };

static struct slot {
    /* This is NULL while no thread holds a lock of the slot. */
    const volatile void *volatile lock;
    void *volatile holder;
    /* The low bits count the waiters. The others hold the ends of all waits, minus their starts and what was taken.
       One word has both, so that a reader never sees one change without the other. */
    uint64_t account;
    int is_shared;
} __attribute__((aligned(64))) slots[SLOTS];

PER_THREAD struct slot *recent[RECENT];
PER_THREAD unsigned latest;
PER_THREAD uint64_t owed;

static struct slot *slot_of(const volatile void *lock)
{
    return &slots[(uint64_t)(uintptr_t)lock * 0x9e3779b97f4a7c15 >> 32 & (SLOTS - 1)];
}

static uint64_t take(struct slot *slot, uint64_t now)
{
    uint64_t account = __atomic_load_n(&slot->account, __ATOMIC_RELAXED), waiters = account & WAITERS;
    int64_t accrued = (int64_t)(account - waiters + (waiters * now << WAITER_BITS)) >> WAITER_BITS;
    if (accrued <= 0)
        return 0;
    __atomic_fetch_sub(&slot->account, (uint64_t)accrued << WAITER_BITS, __ATOMIC_RELAXED);
    return (uint64_t)accrued;
}

uint64_t take_lock_waits(uint64_t now)
{
    uint64_t waited = 0;
    for (int at = 0; at < RECENT; at++)
        if (recent[at] && recent[at]->lock && recent[at]->holder == &owed)
            waited += take(recent[at], now);
    return waited;
}

/* Returns whether the thread has become a waiter. A lock that is free costs no reading of the clock. */
static int ask(const volatile void *lock, int is_shared)
{
    struct slot *slot = slot_of(lock);
    int is_held = slot->lock == lock && slot->holder != &owed && !(is_shared && slot->is_shared);
    if (!is_held && !(__atomic_load_n(&slot->account, __ATOMIC_RELAXED) & WAITERS))
        return 0;
    __atomic_fetch_add(&slot->account, 1 - ((uint64_t)nanoseconds(CLOCK_MONOTONIC) << WAITER_BITS), __ATOMIC_RELAXED);
    return 1;
}

static int answered(const volatile void *lock, int is_shared, int has_waited, int failure)
{
    struct slot *slot = slot_of(lock);
    if (has_waited) {
        uint64_t now = (uint64_t)nanoseconds(CLOCK_MONOTONIC);
        __atomic_fetch_add(&slot->account, (now << WAITER_BITS) - 1, __ATOMIC_RELAXED);
        /* No code is to blame for the time that it took to hand the lock over. */
        if (!failure)
            take(slot, now);
    }
    if (!failure) {
        slot->holder = &owed;
        slot->is_shared = is_shared;
        slot->lock = lock;
        if (recent[latest % RECENT] != slot)
            recent[++latest % RECENT] = slot;
    }
    return failure;
}

static void releasing(const volatile void *lock)
{
    struct slot *slot = slot_of(lock);
    slot->lock = NULL;
    if (__atomic_load_n(&slot->account, __ATOMIC_RELAXED) & WAITERS)
        owed += take(slot, (uint64_t)nanoseconds(CLOCK_MONOTONIC));
}

static void released(void *return_address)
{
    uint64_t waited = owed;
    if (waited >= LEAST_BLAME) {
        owed = 0;
        blame_caller(waited, return_address);
    }
}

/* Before glibc 2.34 dlsym allocates, and an allocator may lock. That first call comes before any second thread. */
PER_THREAD int is_looking_up;

static void *looked_up(void **next, const char *name)
{
    if (!*next && !is_looking_up) {
        is_looking_up = 1;
        *next = find_next(name);
        is_looking_up = 0;
    }
    return *next;
}

#define POSIX_CALL(name, lock) \
    __extension__({ \
        static void *next; \
        looked_up(&next, #name) ? ((__typeof__(name) *)next)(lock) : 0; \
    })

#define POSIX_LOCK(name, type, is_shared, may_wait) \
    EXPORTED int name(type *lock) \
    { \
        int has_waited = may_wait && ask(lock, is_shared); \
        return answered(lock, is_shared, has_waited, POSIX_CALL(name, lock)); \
    }

#define POSIX_UNLOCK(name, type) \
    EXPORTED int name(type *lock) \
    { \
        releasing(lock); \
        int failure = POSIX_CALL(name, lock); \
        released(__builtin_return_address(0)); \
        return failure; \
    }

POSIX_LOCK(pthread_mutex_lock, pthread_mutex_t, 0, 1)
POSIX_LOCK(pthread_mutex_trylock, pthread_mutex_t, 0, 0)
POSIX_UNLOCK(pthread_mutex_unlock, pthread_mutex_t)
POSIX_LOCK(pthread_spin_lock, pthread_spinlock_t, 0, 1)
POSIX_UNLOCK(pthread_spin_unlock, pthread_spinlock_t)
POSIX_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t, 1, 1)
POSIX_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t, 0, 1)
POSIX_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t)

/* A release is often a tail call, and then seems to come from the function's own caller. */
PER_THREAD struct caller *last_to_lock;

#define OPENMP_LOCK(name, parameters, arguments, lock) \
    EXPORTED void name parameters \
    { \
        int has_waited = ask(lock, 0); \
        CALL(last_to_lock = caller_at(__builtin_return_address(0)), name) arguments; \
        answered(lock, 0, has_waited, 0); \
    }

#define OPENMP_UNLOCK(name, parameters, arguments, lock) \
    EXPORTED void name parameters \
    { \
        struct caller *caller = caller_at(__builtin_return_address(0)); \
        releasing(lock); \
        CALL(caller->is_foreign && last_to_lock ? last_to_lock : caller, name) arguments; \
        released(__builtin_return_address(0)); \
    }

static const char unnamed_critical;

OPENMP_LOCK(omp_set_lock, (void *lock), (lock), lock)
OPENMP_UNLOCK(omp_unset_lock, (void *lock), (lock), lock)
OPENMP_LOCK(omp_set_nest_lock, (void *lock), (lock), lock)
OPENMP_UNLOCK(omp_unset_nest_lock, (void *lock), (lock), lock)
OPENMP_LOCK(GOMP_critical_start, (void), (), &unnamed_critical)
OPENMP_UNLOCK(GOMP_critical_end, (void), (), &unnamed_critical)
OPENMP_LOCK(GOMP_critical_name_start, (void **name), (name), name)
OPENMP_UNLOCK(GOMP_critical_name_end, (void **name), (name), name)
OPENMP_LOCK(__kmpc_critical, (void *place, int32_t thread, void *name), (place, thread, name), name)
OPENMP_UNLOCK(__kmpc_end_critical, (void *place, int32_t thread, void *name), (place, thread, name), name)
