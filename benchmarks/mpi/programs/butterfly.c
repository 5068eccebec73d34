/* A Walsh transform across ranks, by recursion. The farther the partner, the more of the vector is exchanged. */
#include "common.h"

static void transform(double *own, double *other, int count, int distance)
{
    if (distance == 0)
        return;
    int partner = rank ^ distance;
    if (partner < ranks) {
        MPI_Request request;
        MPI_Irecv(other, count, MPI_DOUBLE, partner, distance, MPI_COMM_WORLD, &request);
        MPI_Send(own, count, MPI_DOUBLE, partner, distance, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            own[i] = rank < partner ? (own[i] + other[i]) / 2 : (1 + other[i] - own[i]) / 2;
    }
    transform(own, other, count / 4, distance / 2);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 20), count = argument(argc, argv, 2, 32768), distance = 1;
    double since = MPI_Wtime(), *own = numbers(count), *other = numbers(count);
    while (2 * distance < ranks)
        distance *= 2;
    for (int step = 0; step < steps; step++) {
        evolve(own, count, 25);
        transform(own, other, count, distance);
    }
    return finish(own, count, since);
}
