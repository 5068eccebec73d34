/* The file in which one rank records its MPI calls. It is mapped, so it survives the rank's death. job.py reads it. */
#include "../../interpose.h"

#include <mpi.h>

/* These are the numbers of `Kind` in pace/cluster/trace.py. */
enum kind {
    CALL, SEND, SYNCHRONOUS_SEND, BUFFERED_SEND, RECEIVE, ANY_RECEIVE, PART, BARRIER, BROADCAST, REDUCE, ALLREDUCE, SCAN,
    GATHER, SCATTER, ALLGATHER, REDUCE_SCATTER, ALLTOALL, EXCHANGE
};
enum state { COMPUTING, CALLING, FINISHED, ABORTED };
enum { SITES = 1024, MODULES = 16 };

/* A site is a place in the program that calls an MPI function. `offset` lies in the file `modules[module]`. */
struct site {
    char function[32];
    int64_t offset, calls, nanoseconds, bytes;
    int32_t module, is_collective;
};

/* Times are nanoseconds of CLOCK_MONOTONIC. Adding `epoch` gives the time of day. */
struct header {
    int64_t rank, ranks, process, thread, state, last_site, records, is_full;
    int64_t epoch, started, ended, compute, asleep;
    char host[72], modules[MODULES][1024];
    struct site sites[SITES];
    /* The records follow these, which have an entry for each receiver. */
    struct {
        int64_t bytes, messages;
    } traffic[];
};

union record {
    struct {
        int32_t kind, site;
        int64_t start, end, compute, asleep;
    } call;
    /* The members mean what they do in pace/cluster/trace.py, but rows count records of both kinds. */
    struct transfer {
        int32_t kind, peer, tag, members;
        int64_t communicator, bytes;
        int32_t posted, completed;
    } transfer;
};

/* This is a call in progress. Nothing is recorded of one without a site. Its row is -1 once the log is full. */
struct call {
    struct site *site;
    int64_t start;
    int32_t row;
};

/* Starts the log once MPI is initialized. Returns whether that worked. */
int open_log(int rank, int ranks, int has_threads);
void close_log(enum state state);

struct call enter(const char *function, void *return_address);
/* While it has the lock, the caller alone may change the log. */
void lock_log(void);
void unlock_log(void);
/* Ends the call, and releases the lock. `is_poll` says that the call tested in vain. */
void leave(struct call *call, int is_poll);

/* Returns the transfer's row, or -1. A send is counted even then. */
int32_t post(struct call *call, struct transfer transfer);
/* Returns the transfer of that row, or NULL. */
struct transfer *complete(struct call *call, int32_t row);
