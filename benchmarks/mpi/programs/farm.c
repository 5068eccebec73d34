/* A master deals packages of items to whichever worker answers first. Each worker holds up to `depth` packages. */
#include "common.h"

enum { WORK, RESULT, STOP };

static void deal(double *items, int packages, int package, int depth)
{
    MPI_Request *requests = malloc((size_t)packages * sizeof *requests);
    int sent = 0;
    for (int round = 0; round < depth; round++)
        for (int worker = 1; worker < ranks && sent < packages; worker++, sent++)
            MPI_Isend(items + sent * package, package, MPI_DOUBLE, worker, WORK, MPI_COMM_WORLD, &requests[sent]);
    for (int done = 0; done < packages; done++) {
        MPI_Status status;
        double result;
        MPI_Recv(&result, 1, MPI_DOUBLE, MPI_ANY_SOURCE, RESULT, MPI_COMM_WORLD, &status);
        if (sent < packages) {
            MPI_Isend(items + sent * package, package, MPI_DOUBLE, status.MPI_SOURCE, WORK, MPI_COMM_WORLD,
                      &requests[sent]);
            sent++;
        }
    }
    MPI_Waitall(packages, requests, MPI_STATUSES_IGNORE);
    for (int worker = 1; worker < ranks; worker++)
        MPI_Send(items, 0, MPI_DOUBLE, worker, STOP, MPI_COMM_WORLD);
}

static double serve(int package)
{
    double *items = numbers(package), total = 0;
    for (;;) {
        MPI_Status status;
        MPI_Recv(items, package, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP)
            return total;
        evolve(items, package, 150);
        total += items[0];
        MPI_Send(items, 1, MPI_DOUBLE, 0, RESULT, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int count = argument(argc, argv, 1, 100) * 6000, package = argument(argc, argv, 2, 3000);
    double since = MPI_Wtime(), total = 0;
    if (rank == 0)
        deal(numbers(count), count / package, package, argument(argc, argv, 3, 1));
    else
        total = serve(package);
    return finish(&total, 1, since);
}
