/* Threads that run one function in step. */
#ifndef PACE_TEAM_H
#define PACE_TEAM_H

#include "bench.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static size_t team_size = 1;
static atomic_size_t team_arrivals;

/* A barrier in two halves, so that a thread can keep up its load while it waits: arrive, then poll with the ticket. */
static inline size_t team_arrive(void) { return (atomic_fetch_add(&team_arrivals, 1) / team_size + 1) * team_size; }

static inline int team_has_arrived(size_t ticket) { return atomic_load(&team_arrivals) >= ticket; }

static inline void team_wait(void) {
    for (size_t ticket = team_arrive(); !team_has_arrived(ticket);)
        sched_yield();
}

/* Each member's argument is its rank. */
static inline void team_run(size_t size, void *(*member)(void *)) {
    pthread_t *threads = allocate(size, sizeof *threads);
    team_size = size;
    for (size_t rank = 1; rank < size; rank++)
        if (pthread_create(&threads[rank], NULL, member, (void *)rank))
            fail("cannot start a thread");
    member(NULL);
    for (size_t rank = 1; rank < size; rank++)
        pthread_join(threads[rank], NULL);
    free(threads);
}

#endif
