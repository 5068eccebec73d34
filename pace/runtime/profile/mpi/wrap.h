/* The wrappers of MPI's functions, and what they know of its handles.

   The library names no symbol of MPI's, so it can be preloaded into any program. In one that uses another MPI than
   Open MPI, no log is opened, and the wrappers only pass their arguments on. */
#include "log.h"

/* Defines a wrapper. It runs `before`, calls the function, and runs `after` if that succeeded. A message that
   was too long for its buffer has been received all the same. */
#define WRAP_AROUND(name, parameters, arguments, before, after) \
    EXPORTED int name parameters \
    { \
        struct call call = enter(#name, __builtin_return_address(0)); \
        if (!call.site) \
            return NEXT(name) arguments; \
        int is_poll = 0; \
        before; \
        int failure = NEXT(name) arguments; \
        lock_log(); \
        if (!failure || failure == MPI_ERR_TRUNCATE) { \
            after; \
        } \
        leave(&call, is_poll); \
        return failure; \
    }

#define WRAP(name, parameters, arguments, after) WRAP_AROUND(name, parameters, arguments, , after)

/* All communicators of the same processes in the same order share one of these. */
struct group {
    struct group *next;
    uint64_t hash, communicators;
    int size;
    /* This has the world rank of each rank that a message can name, or a negative number. */
    int world_ranks[];
};

struct communicator {
    int64_t number;
    struct group *group;
    int rank, is_inter;
};

const struct communicator *communicator_of(MPI_Comm handle);
/* Numbers a new communicator. Its members make those of one group in the same order, so they agree without a message. */
void note_communicator(MPI_Comm handle);

static inline int world_rank(const struct group *group, int rank)
{
    return 0 <= rank && rank < group->size && group->world_ranks[rank] >= 0 ? group->world_ranks[rank] : -1;
}

int64_t bytes_of(int count, MPI_Datatype type);

/* Notes that the request stands for the transfer in this row, until a call completes it. */
void note_request(MPI_Request request, int32_t row);
