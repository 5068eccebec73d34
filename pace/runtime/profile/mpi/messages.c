/* This file wraps MPI's point-to-point calls, and the calls that complete requests. */
#include "wrap.h"

#include <stdlib.h>

/* This is what a request, or a message that a probe has matched, stands for. */
struct pending {
    const void *handle;
    const struct group *group;
    /* A persistent request posts this at each start. Any other has the kind CALL here. */
    struct transfer transfer;
    int32_t row;
};

/* Open MPI uses the addresses of its requests again and again, so no entry needs to be removed. */
static struct pending *table;
static size_t table_size, table_used;
/* A probe for any source has just succeeded, so the next receive names a source that it did not choose. */
PER_THREAD int has_probed_any;

static struct pending *slot_of(const void *handle)
{
    size_t at = (size_t)((uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15 >> 32) & (table_size - 1);
    while (table[at].handle && table[at].handle != handle)
        at = (at + 1) & (table_size - 1);
    return &table[at];
}

static struct pending *found(const void *handle)
{
    struct pending *slot = table ? slot_of(handle) : NULL;
    return slot && slot->handle ? slot : NULL;
}

static void remember(struct pending pending)
{
    if (2 * table_used >= table_size) {
        size_t old_size = table_size, size = old_size ? 2 * old_size : 256;
        struct pending *old = table, *larger = calloc(size, sizeof *table);
        if (!larger)
            return;
        table = larger;
        table_size = size;
        for (size_t at = 0; at < old_size; at++)
            if (old[at].handle)
                *slot_of(old[at].handle) = old[at];
        free(old);
    }
    struct pending *slot = slot_of(pending.handle);
    table_used += !slot->handle;
    *slot = pending;
}

void note_request(MPI_Request request, int32_t row)
{
    remember((struct pending){.handle = request, .row = row});
}

/* A message to or from MPI_PROC_NULL, or a process outside the world, gets the kind CALL, and is never posted. */
static struct pending message(enum kind kind, int64_t bytes, int peer, int tag, MPI_Comm handle)
{
    const struct communicator *communicator = communicator_of(handle);
    int other = world_rank(communicator->group, peer);
    if (kind == RECEIVE && (peer == MPI_ANY_SOURCE || has_probed_any))
        kind = ANY_RECEIVE;
    has_probed_any = 0;
    kind = other >= 0 || peer == MPI_ANY_SOURCE ? kind : CALL;
    return (struct pending){NULL, communicator->group, {kind, other, tag, 0, communicator->number, bytes, 0, 0}, -1};
}

static struct pending posted(struct call *call, struct pending pending)
{
    pending.row = pending.transfer.kind == CALL ? -1 : post(call, pending.transfer);
    pending.transfer.kind = CALL;
    return pending;
}

static void keep(const void *handle, struct pending pending)
{
    pending.handle = handle;
    remember(pending);
}

/* A receive that was cancelled has a negative source. The status is NULL if the transfer is known to be right. */
static void finish(struct call *call, struct pending pending, const MPI_Status *status)
{
    struct transfer *transfer = complete(call, pending.row);
    if (transfer && status && (transfer->kind == RECEIVE || transfer->kind == ANY_RECEIVE)) {
        transfer->peer = world_rank(pending.group, status->MPI_SOURCE);
        transfer->tag = status->MPI_TAG;
    }
}

/* Once a call has freed a handle, another thread may get the same one. So the entries are copied before the call. */
static void copy_entries(struct pending *entries, int count, const MPI_Request *requests)
{
    lock_log();
    for (int at = 0; at < count; at++) {
        const struct pending *entry = found(requests[at]);
        entries[at] = entry ? *entry : (struct pending){.row = -1};
    }
    unlock_log();
}

#define WITH_ENTRY(handle) \
    struct pending old; \
    copy_entries(&old, 1, &(MPI_Request){handle ? (void *)*handle : NULL})

static void forget(const struct pending *copy)
{
    struct pending *entry = found(copy->handle);
    if (entry && entry->row == copy->row)
        entry->row = -1;
}

#define SENT(kind, count, type, peer, tag) message(kind, bytes_of(count, type), peer, tag, comm)
#define AWAITED(peer, tag) message(RECEIVE, 0, peer, tag, comm)
/* The source and the tag are needed even if the program ignores them. */
#define WITH_STATUS \
    MPI_Status own; \
    status = status == MPI_STATUS_IGNORE ? &own : status

#define MESSAGE(qualifier) qualifier void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define PASSED buffer, count, type, peer, tag, comm

#define SENDS(blocking, immediate, kind) \
    WRAP(blocking, (MESSAGE(const)), (PASSED), finish(&call, posted(&call, SENT(kind, count, type, peer, tag)), NULL)) \
    WRAP(immediate, (MESSAGE(const), MPI_Request *request), (PASSED, request), \
         keep(*request, posted(&call, SENT(kind, count, type, peer, tag)))) \
    WRAP(blocking##_init, (MESSAGE(const), MPI_Request *request), (PASSED, request), \
         keep(*request, SENT(kind, count, type, peer, tag)))

SENDS(MPI_Send, MPI_Isend, SEND)
SENDS(MPI_Rsend, MPI_Irsend, SEND)
SENDS(MPI_Ssend, MPI_Issend, SYNCHRONOUS_SEND)
SENDS(MPI_Bsend, MPI_Ibsend, BUFFERED_SEND)

WRAP_AROUND(MPI_Recv, (MESSAGE(), MPI_Status *status), (PASSED, status), WITH_STATUS,
            finish(&call, posted(&call, AWAITED(peer, tag)), status))
WRAP(MPI_Irecv, (MESSAGE(), MPI_Request *request), (PASSED, request), keep(*request, posted(&call, AWAITED(peer, tag))))
WRAP(MPI_Recv_init, (MESSAGE(), MPI_Request *request), (PASSED, request), keep(*request, AWAITED(peer, tag)))

#define EXCHANGED \
    finish(&call, posted(&call, AWAITED(source, source_tag)), status); \
    finish(&call, posted(&call, SENT(SEND, count, type, peer, tag)), NULL)

WRAP_AROUND(MPI_Sendrecv,
            (const void *buffer, int count, MPI_Datatype type, int peer, int tag, void *room, int room_count,
             MPI_Datatype room_type, int source, int source_tag, MPI_Comm comm, MPI_Status *status),
            (buffer, count, type, peer, tag, room, room_count, room_type, source, source_tag, comm, status), WITH_STATUS,
            EXCHANGED)
WRAP_AROUND(MPI_Sendrecv_replace,
            (void *buffer, int count, MPI_Datatype type, int peer, int tag, int source, int source_tag, MPI_Comm comm,
             MPI_Status *status),
            (buffer, count, type, peer, tag, source, source_tag, comm, status), WITH_STATUS, EXCHANGED)

static void start(struct call *call, int count, const MPI_Request *requests)
{
    for (int at = 0; at < count; at++) {
        struct pending *pending = found(requests[at]);
        if (pending)
            pending->row = posted(call, *pending).row;
    }
}

WRAP(MPI_Start, (MPI_Request *request), (request), start(&call, 1, request))
WRAP(MPI_Startall, (int count, MPI_Request *requests), (count, requests), start(&call, count, requests))
WRAP_AROUND(MPI_Request_free, (MPI_Request *request), (request), WITH_ENTRY(request), forget(&old))
WRAP(MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status), is_poll = !*flag)
WRAP(MPI_Buffer_detach, (void *buffer, int *size), (buffer, size), )

WRAP(MPI_Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status),
     has_probed_any = peer == MPI_ANY_SOURCE)
WRAP(MPI_Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status), (peer, tag, comm, flag, status),
     is_poll = !*flag; has_probed_any = *flag && peer == MPI_ANY_SOURCE)

/* These probes take the message out of the queue, so they count as the posting of its receive. */
WRAP(MPI_Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *matched, MPI_Status *status),
     (peer, tag, comm, matched, status), keep(*matched, posted(&call, AWAITED(peer, tag))))
WRAP(MPI_Improbe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *matched, MPI_Status *status),
     (peer, tag, comm, flag, matched, status), if (!(is_poll = !*flag)) keep(*matched, posted(&call, AWAITED(peer, tag))))
WRAP_AROUND(MPI_Mrecv, (void *buffer, int count, MPI_Datatype type, MPI_Message *matched, MPI_Status *status),
            (buffer, count, type, matched, status), WITH_STATUS; WITH_ENTRY(matched), finish(&call, old, status))
WRAP_AROUND(MPI_Imrecv, (void *buffer, int count, MPI_Datatype type, MPI_Message *matched, MPI_Request *request),
            (buffer, count, type, matched, request), WITH_ENTRY(matched), keep(*request, old))

/* These are the entries of the requests that the thread's call may complete. There is room for their statuses too. */
PER_THREAD struct pending *copies;
PER_THREAD int copied, copies_size;

static MPI_Status *prepared(int count, const MPI_Request *requests, MPI_Status *statuses)
{
    if (count > copies_size) {
        free(copies);
        copies = malloc(2 * (size_t)count * (sizeof *copies + sizeof *statuses));
        copies_size = copies ? 2 * count : 0;
    }
    copied = requests && count > 0 && count <= copies_size ? count : 0;
    copy_entries(copies, copied, requests);
    return copied && statuses == MPI_STATUSES_IGNORE ? (MPI_Status *)(copies + copies_size) : statuses;
}

/* `indices` is NULL if the first `count` requests are meant. Returns whether there was nothing to finish. */
static int finish_copies(struct call *call, int count, const int *indices, const MPI_Status *statuses)
{
    for (int at = 0; at < count && copied; at++) {
        int index = indices ? indices[at] : at;
        if (0 <= index && index < copied) {
            finish(call, copies[index], &statuses[at]);
            forget(&copies[index]);
        }
    }
    return count == 0;
}

#define COMPLETES(name, parameters, arguments, count, done, indices) \
    WRAP_AROUND(name, (LISTED parameters, MPI_Status *statuses), (LISTED arguments, statuses), \
                statuses = prepared(count, requests, statuses), is_poll = finish_copies(&call, done, indices, statuses))

COMPLETES(MPI_Wait, (MPI_Request *requests), (requests), 1, 1, NULL)
COMPLETES(MPI_Test, (MPI_Request *requests, int *flag), (requests, flag), 1, !!*flag, NULL)
COMPLETES(MPI_Waitall, (int count, MPI_Request *requests), (count, requests), count, count, NULL)
COMPLETES(MPI_Testall, (int count, MPI_Request *requests, int *flag), (count, requests, flag), count, *flag ? count : 0, NULL)
COMPLETES(MPI_Waitany, (int count, MPI_Request *requests, int *index), (count, requests, index), count, 1, index)
COMPLETES(MPI_Testany, (int count, MPI_Request *requests, int *index, int *flag), (count, requests, index, flag), count,
          !!*flag, index)
COMPLETES(MPI_Waitsome, (int count, MPI_Request *requests, int *done, int *indices), (count, requests, done, indices), count,
          *done, indices)
COMPLETES(MPI_Testsome, (int count, MPI_Request *requests, int *done, int *indices), (count, requests, done, indices), count,
          *done, indices)
