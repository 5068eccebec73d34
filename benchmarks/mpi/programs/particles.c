/* Particles leave for three scattered neighbours. A receiver probes to learn how many come, and polls its sends. */
#include "common.h"

enum { NEIGHBOURS = 3 };

static int stride(int neighbour)
{
    return (1 + 5 * neighbour + neighbour * neighbour * ranks / 7) % ranks;
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 40), most = argument(argc, argv, 2, 6000);
    double since = MPI_Wtime(), *own = numbers(most), *arrived = numbers(most);
    srand((unsigned)rank + 1);
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[NEIGHBOURS];
        for (int at = 0; at < NEIGHBOURS; at++)
            MPI_Isend(own, rand() % (most / (at + 1)), MPI_DOUBLE, (rank + stride(at)) % ranks, at, MPI_COMM_WORLD,
                      &requests[at]);
        for (int at = 0; at < NEIGHBOURS; at++) {
            MPI_Status status;
            int count, source = (rank + ranks - stride(at)) % ranks;
            MPI_Probe(source, at, MPI_COMM_WORLD, &status);
            MPI_Get_count(&status, MPI_DOUBLE, &count);
            MPI_Recv(arrived, count, MPI_DOUBLE, source, at, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            evolve(arrived, count, 60);
        }
        for (int is_done = 0; !is_done;)
            MPI_Testall(NEIGHBOURS, requests, &is_done, MPI_STATUSES_IGNORE);
        evolve(own, most, 20);
    }
    return finish(own, most, since);
}
