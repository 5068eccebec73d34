/* Every kind of call that the profiler wraps, on four ranks. With an argument, it adds those that Open MPI's monitoring
   miscounts: it misses persistent sends, and takes the messages that make an intercommunicator for the program's. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

static int rank, next, before;
static double out[1 << 15], in[1 << 15];

static void point_to_point(void)
{
    static char buffered[4096];
    MPI_Request r[4];
    MPI_Status status, statuses[4];
    MPI_Message matched;
    MPI_Datatype strided;
    int flag = 0, index, count, indices[4];
    MPI_Type_vector(5, 2, 7, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Sendrecv(out, 3, strided, next, 1, in, 30, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    assert(status.MPI_SOURCE == before && status.MPI_TAG == 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv_replace(in, 20000, MPI_DOUBLE, before, 2, next, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD);
    MPI_Recv(in, 9, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_CHAR, 0, 4, in, 1, MPI_CHAR, 0, 4, MPI_COMM_SELF, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 0, MPI_INT, before, MPI_ANY_TAG, MPI_COMM_WORLD, &r[0]);
    MPI_Issend(out, 0, MPI_INT, next, 5, MPI_COMM_WORLD, &r[1]);
    for (int left = 2; left; left--)
        MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
    MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);

    MPI_Buffer_attach(buffered, sizeof buffered);
    MPI_Bsend(out, 11, MPI_INT, next, 6, MPI_COMM_WORLD);
    MPI_Mprobe(before, 6, MPI_COMM_WORLD, &matched, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 11, MPI_INT, &matched, MPI_STATUS_IGNORE);
    MPI_Isend(out, 12, MPI_INT, next, 7, MPI_COMM_WORLD, &r[0]);
    while (!flag)
        MPI_Improbe(MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &flag, &matched, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 12, MPI_INT, &matched, &r[1]);
    for (int left = 2; left; left -= count)
        MPI_Testsome(2, r, &count, indices, statuses);
    MPI_Waitsome(2, r, &count, indices, MPI_STATUSES_IGNORE);

    /* These are received in the other order. */
    MPI_Isend(out, 100, MPI_INT, next, 8, MPI_COMM_WORLD, &r[0]);
    MPI_Isend(out, 200, MPI_INT, next, 9, MPI_COMM_WORLD, &r[1]);
    MPI_Probe(before, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 200, MPI_INT, before, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 100, MPI_INT, before, 8, MPI_COMM_WORLD, &r[2]);
    MPI_Irecv(in + 999, 1, MPI_INT, before, 99, MPI_COMM_WORLD, &r[3]);
    MPI_Cancel(&r[3]);
    for (flag = 0; !flag;)
        MPI_Testall(4, r, &flag, MPI_STATUSES_IGNORE);
}

static void miscounted(MPI_Comm half, int own)
{
    MPI_Request r[2];
    MPI_Comm across;
    MPI_Send_init(out, 125, MPI_DOUBLE, (rank + 2) % 4, 10, MPI_COMM_WORLD, &r[0]);
    MPI_Recv_init(in, 125, MPI_DOUBLE, MPI_ANY_SOURCE, 10, MPI_COMM_WORLD, &r[1]);
    for (int turn = 0; turn < 3; turn++) {
        MPI_Startall(2, r);
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&r[0]);
    MPI_Request_free(&r[1]);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 3 : 1, 77, &across);
    MPI_Sendrecv(out, 1000, MPI_CHAR, own, 0, in, 1000, MPI_CHAR, own, 0, across, MPI_STATUS_IGNORE);
    MPI_Bcast(in, 1, MPI_INT, rank >= 2 ? 0 : own ? MPI_PROC_NULL : MPI_ROOT, across);
}

static void communicators(int is_all)
{
    MPI_Comm half, twin, ring;
    int own, sides = 4, is_periodic = 1;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, -rank, &half);
    MPI_Comm_dup(half, &twin);
    MPI_Comm_rank(half, &own);
    MPI_Sendrecv(out, 1 + rank, MPI_SHORT, 1 - own, 0, in, 9, MPI_SHORT, 1 - own, 0, twin, MPI_STATUS_IGNORE);
    MPI_Bcast(in, 50, MPI_INT, 0, half);
    MPI_Comm_free(&twin);
    if (is_all)
        miscounted(half, own);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &sides, &is_periodic, 0, &ring);
    MPI_Neighbor_alltoall(out, 6, MPI_INT, in, 6, MPI_INT, ring);
}

static void collectives(void)
{
    int counts[4] = {1, 2, 3, 4}, own[4] = {rank + 1, rank + 1, rank + 1, rank + 1}, places[4] = {0, 10, 20, 30};
    MPI_Request r;
    MPI_Allreduce(MPI_IN_PLACE, in, 7, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Gatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, 1, MPI_COMM_WORLD);
    else
        MPI_Gatherv(out, rank + 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 1, MPI_COMM_WORLD);
    MPI_Scatter(out, 5, MPI_INT, rank ? in : MPI_IN_PLACE, rank ? 5 : -1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, MPI_COMM_WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Ialltoall(out, 3, MPI_INT, in, 3, MPI_INT, MPI_COMM_WORLD, &r);
    MPI_Scan(out, in + 999, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    next = (rank + 1) % 4;
    before = (rank + 3) % 4;
    point_to_point();
    communicators(argc > 1);
    collectives();
    if (rank == 0)
        puts("done");
    return MPI_Finalize();
}
