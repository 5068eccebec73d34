/* Partial histograms are summed up a binary tree, and the result is handed down again. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 20), bins = argument(argc, argv, 2, 20000), parent = (rank - 1) / 2;
    double since = MPI_Wtime(), *own = numbers(bins), *other = numbers(bins);
    for (int step = 0; step < steps; step++) {
        evolve(own, bins, 30);
        for (int child = 2 * rank + 1; child <= 2 * rank + 2 && child < ranks; child++) {
            MPI_Recv(other, bins, MPI_DOUBLE, child, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int bin = 0; bin < bins; bin++)
                own[bin] = (own[bin] + other[bin]) / 2;
        }
        if (rank > 0) {
            MPI_Ssend(own, bins, MPI_DOUBLE, parent, 0, MPI_COMM_WORLD);
            MPI_Recv(own, bins / 4, MPI_DOUBLE, parent, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int child = 2 * rank + 1; child <= 2 * rank + 2 && child < ranks; child++)
            MPI_Send(own, bins / 4, MPI_DOUBLE, child, 1, MPI_COMM_WORLD);
    }
    return finish(own, bins, since);
}
