/* A spectral solver's transposes of a distributed matrix, with all-to-all calls. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 12), block = argument(argc, argv, 2, 40000) / ranks + 1;
    double since = MPI_Wtime(), *rows = numbers(block * ranks), *columns = numbers(block * ranks);
    for (int step = 0; step < steps; step++) {
        evolve(rows, block * ranks, 15);
        MPI_Alltoall(rows, block, MPI_DOUBLE, columns, block, MPI_DOUBLE, MPI_COMM_WORLD);
        evolve(columns, block * ranks, 15);
        MPI_Alltoall(columns, block, MPI_DOUBLE, rows, block, MPI_DOUBLE, MPI_COMM_WORLD);
    }
    return finish(rows, block * ranks, since);
}
