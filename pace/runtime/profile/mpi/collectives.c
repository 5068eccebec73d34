/* This file wraps MPI's collectives, and the calls that make communicators. */
#include "wrap.h"

#include <stdlib.h>

static int32_t collective(struct call *call, const struct communicator *own, enum kind kind, int root, int64_t bytes)
{
    return post(call, (struct transfer){kind, world_rank(own->group, root), own->rank, own->group->size, own->number, bytes, 0, 0});
}

/* These say what a rank sends to each destination: one count and type for all, or else one for each. */
struct blocks {
    const int *counts;
    const MPI_Datatype *types;
    int has_many_counts, has_many_types;
};

/* `destinations` is NULL if they are all ranks. */
static int32_t exchange(struct call *call, const struct communicator *own, int count, const int *destinations,
                        struct blocks blocks)
{
    int64_t total = 0;
    int32_t row = -1;
    for (int is_posting = 0; is_posting < 2; is_posting++) {
        if (is_posting)
            row = collective(call, own, EXCHANGE, -1, total);
        for (int at = 0; at < count; at++) {
            int peer = world_rank(own->group, destinations ? destinations[at] : at);
            int64_t bytes = peer < 0 ? 0 : bytes_of(blocks.counts[at * blocks.has_many_counts], blocks.types[at * blocks.has_many_types]);
            total += bytes;
            if (is_posting && bytes)
                post(call, (struct transfer){.kind = PART, .peer = peer, .communicator = own->number, .bytes = bytes});
        }
    }
    return row;
}

static int32_t with_neighbours(struct call *call, const struct communicator *own, MPI_Comm comm, struct blocks blocks)
{
    int topology, sources = 0, count = 0, is_weighted;
    NEXT(PMPI_Topo_test)(comm, &topology);
    if (topology == MPI_CART && !NEXT(PMPI_Cartdim_get)(comm, &count))
        count *= 2;
    else if (topology == MPI_GRAPH)
        NEXT(PMPI_Graph_neighbors_count)(comm, own->rank, &count);
    else
        NEXT(PMPI_Dist_graph_neighbors_count)(comm, &sources, &count, &is_weighted);
    int *ranks = malloc((2 * (size_t)(count + sources) + 1) * sizeof *ranks);
    if (!ranks)
        return -1;
    if (topology == MPI_CART)
        for (int axis = 0; 2 * axis < count; axis++)
            NEXT(PMPI_Cart_shift)(comm, axis, 1, &ranks[2 * axis], &ranks[2 * axis + 1]);
    else if (topology == MPI_GRAPH)
        NEXT(PMPI_Graph_neighbors)(comm, own->rank, count, ranks);
    else
        NEXT(PMPI_Dist_graph_neighbors)(comm, sources, ranks + 2 * count, ranks + 2 * count + sources, count, ranks, ranks + count);
    int32_t row = exchange(call, own, count, ranks, blocks);
    free(ranks);
    return row;
}

/* On an intercommunicator other arguments are valid, so only the time of a collective is recorded there. */
#define POSTED(posting) \
    const struct communicator *own = communicator_of(comm); \
    int32_t row = own->is_inter ? -1 : posting

#define COLLECTIVE(blocking, immediate, parameters, arguments, posting) \
    WRAP(blocking, (LISTED parameters MPI_Comm comm), (LISTED arguments comm), POSTED(posting); complete(&call, row)) \
    WRAP(immediate, (LISTED parameters MPI_Comm comm, MPI_Request *request), (LISTED arguments comm, request), \
         POSTED(posting); note_request(*request, row))

#define OF(kind, root, count, type) collective(&call, own, kind, root, bytes_of(count, type))
/* A rank that works in place gives no valid count and type for that buffer. */
#define EITHER(kind, root, buffer, count, type, other_count, other_type) \
    (buffer == MPI_IN_PLACE ? OF(kind, root, other_count, other_type) : OF(kind, root, count, type))

#define IN const void *in, int in_count, MPI_Datatype in_type,
#define OUT void *out, int out_count, MPI_Datatype out_type,
#define INS const void *in, const int *in_counts, const int *in_places, MPI_Datatype in_type,
#define OUTS void *out, const int *out_counts, const int *out_places, MPI_Datatype out_type,
#define TYPED(place) \
    const void *in, const int *in_counts, const place *in_places, const MPI_Datatype *in_type, void *out, \
        const int *out_counts, const place *out_places, const MPI_Datatype *out_type,
#define ONE(side) side, side##_count, side##_type,
#define MANY(side) side, side##_counts, side##_places, side##_type,
#define REDUCTION(counts) const void *in, void *out, counts, MPI_Datatype type, MPI_Op op,
#define REDUCED in, out, count, type, op,

COLLECTIVE(MPI_Barrier, MPI_Ibarrier, (), (), OF(BARRIER, -1, 0, NULL))
COLLECTIVE(MPI_Bcast, MPI_Ibcast, (OUT int root,), (ONE(out) root,), OF(BROADCAST, root, out_count, out_type))
COLLECTIVE(MPI_Reduce, MPI_Ireduce, (REDUCTION(int count) int root,), (REDUCED root,), OF(REDUCE, root, count, type))
COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, (REDUCTION(int count)), (REDUCED), OF(ALLREDUCE, -1, count, type))
COLLECTIVE(MPI_Scan, MPI_Iscan, (REDUCTION(int count)), (REDUCED), OF(SCAN, -1, count, type))
COLLECTIVE(MPI_Exscan, MPI_Iexscan, (REDUCTION(int count)), (REDUCED), OF(SCAN, -1, count, type))
COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, (REDUCTION(const int *count)), (REDUCED),
           OF(REDUCE_SCATTER, -1, count[own->rank], type))
COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, (REDUCTION(int count)), (REDUCED),
           OF(REDUCE_SCATTER, -1, count, type))
COLLECTIVE(MPI_Gather, MPI_Igather, (IN OUT int root,), (ONE(in) ONE(out) root,),
           EITHER(GATHER, root, in, in_count, in_type, out_count, out_type))
COLLECTIVE(MPI_Gatherv, MPI_Igatherv, (IN OUTS int root,), (ONE(in) MANY(out) root,),
           EITHER(GATHER, root, in, in_count, in_type, out_counts[root], out_type))
COLLECTIVE(MPI_Scatter, MPI_Iscatter, (IN OUT int root,), (ONE(in) ONE(out) root,),
           EITHER(SCATTER, root, out, out_count, out_type, in_count, in_type))
COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, (INS OUT int root,), (MANY(in) ONE(out) root,),
           EITHER(SCATTER, root, out, out_count, out_type, in_counts[root], in_type))
COLLECTIVE(MPI_Allgather, MPI_Iallgather, (IN OUT), (ONE(in) ONE(out)), OF(ALLGATHER, -1, out_count, out_type))
COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, (IN OUTS), (ONE(in) MANY(out)), OF(ALLGATHER, -1, out_counts[own->rank], out_type))
COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, (IN OUT), (ONE(in) ONE(out)), OF(ALLTOALL, -1, out_count, out_type))

#define WITH_ALL(address, has_many_types) \
    exchange(&call, own, own->group->size, NULL, \
             in == MPI_IN_PLACE ? (struct blocks){out_counts, address out_type, 1, has_many_types} \
                                : (struct blocks){in_counts, address in_type, 1, has_many_types})
#define WITH_NEIGHBOURS(...) with_neighbours(&call, own, comm, (struct blocks){__VA_ARGS__})

COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, (INS OUTS), (MANY(in) MANY(out)), WITH_ALL(&, 0))
COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, (TYPED(int)), (MANY(in) MANY(out)), WITH_ALL(, 1))
COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, (IN OUT), (ONE(in) ONE(out)),
           WITH_NEIGHBOURS(&in_count, &in_type, 0, 0))
COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, (IN OUTS), (ONE(in) MANY(out)),
           WITH_NEIGHBOURS(&in_count, &in_type, 0, 0))
COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, (IN OUT), (ONE(in) ONE(out)),
           WITH_NEIGHBOURS(&in_count, &in_type, 0, 0))
COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, (INS OUTS), (MANY(in) MANY(out)),
           WITH_NEIGHBOURS(in_counts, &in_type, 1, 0))
COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, (TYPED(MPI_Aint)), (MANY(in) MANY(out)),
           WITH_NEIGHBOURS(in_counts, in_type, 1, 1))

/* The members of the old communicator agree on the new one, so they wait for each other as at a barrier. */
#define AGREED POSTED(OF(BARRIER, -1, 0, NULL)); complete(&call, row)
#define CREATES(name, parameters, arguments) \
    WRAP(name, (MPI_Comm comm, LISTED parameters MPI_Comm *made), (comm, LISTED arguments made), AGREED; note_communicator(*made))

CREATES(MPI_Comm_dup, (), ())
CREATES(MPI_Comm_dup_with_info, (MPI_Info info,), (info,))
CREATES(MPI_Comm_create, (MPI_Group group,), (group,))
CREATES(MPI_Comm_split, (int colour, int key,), (colour, key,))
CREATES(MPI_Comm_split_type, (int type, int key, MPI_Info info,), (type, key, info,))
CREATES(MPI_Intercomm_create, (int leader, MPI_Comm bridge, int other, int tag,), (leader, bridge, other, tag,))
CREATES(MPI_Intercomm_merge, (int is_high,), (is_high,))
CREATES(MPI_Cart_create, (int axes, const int *shape, const int *periodic, int reorder,), (axes, shape, periodic, reorder,))
CREATES(MPI_Cart_sub, (const int *remains,), (remains,))
CREATES(MPI_Graph_create, (int nodes, const int *ends, const int *edges, int reorder,), (nodes, ends, edges, reorder,))
CREATES(MPI_Dist_graph_create_adjacent,
        (int ins, const int *sources, const int *in_weights, int outs, const int *destinations, const int *out_weights,
         MPI_Info info, int reorder,),
        (ins, sources, in_weights, outs, destinations, out_weights, info, reorder,))
CREATES(MPI_Dist_graph_create,
        (int count, const int *sources, const int *degrees, const int *destinations, const int *weights, MPI_Info info,
         int reorder,),
        (count, sources, degrees, destinations, weights, info, reorder,))
WRAP(MPI_Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request),
     POSTED(OF(BARRIER, -1, 0, NULL)); note_request(*request, row))
WRAP(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made),
     note_communicator(*made))

/* One-sided transfers are not traffic, but the time that a rank waits for them is not work either. */
WRAP(MPI_Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *window),
     (base, size, unit, info, comm, window), AGREED)
WRAP(MPI_Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *window),
     (size, unit, info, comm, base, window), AGREED)
WRAP(MPI_Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *window),
     (size, unit, info, comm, base, window), AGREED)
WRAP(MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *window), (info, comm, window), AGREED)
WRAP(MPI_Win_free, (MPI_Win *window), (window), )
WRAP(MPI_Win_flush_local, (int rank, MPI_Win window), (rank, window), )
WRAP(MPI_Win_flush_local_all, (MPI_Win window), (window), )
WRAP(MPI_Win_test, (MPI_Win window, int *flag), (window, flag), is_poll = !*flag)
WRAP(MPI_Win_fence, (int assertion, MPI_Win window), (assertion, window), )
WRAP(MPI_Win_lock, (int type, int rank, int assertion, MPI_Win window), (type, rank, assertion, window), )
WRAP(MPI_Win_unlock, (int rank, MPI_Win window), (rank, window), )
WRAP(MPI_Win_lock_all, (int assertion, MPI_Win window), (assertion, window), )
WRAP(MPI_Win_unlock_all, (MPI_Win window), (window), )
WRAP(MPI_Win_flush, (int rank, MPI_Win window), (rank, window), )
WRAP(MPI_Win_flush_all, (MPI_Win window), (window), )
WRAP(MPI_Win_start, (MPI_Group group, int assertion, MPI_Win window), (group, assertion, window), )
WRAP(MPI_Win_complete, (MPI_Win window), (window), )
WRAP(MPI_Win_wait, (MPI_Win window), (window), )
