/* Transport sweeps from two corners of a grid of ranks. A block can start once its upstream neighbours are done. */
#include "common.h"

static void sweep(int direction, int columns, int blocks, int size, double *across, double *down)
{
    int rows = ranks / columns, x = rank % columns, y = rank / columns;
    for (int block = 0; block < blocks; block++) {
        if (x - direction >= 0 && x - direction < columns)
            MPI_Recv(across, size, MPI_DOUBLE, rank - direction, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (y - direction >= 0 && y - direction < rows)
            MPI_Recv(down, size, MPI_DOUBLE, rank - direction * columns, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < size; i++)
            across[i] = down[i] = (across[i] + down[i]) / 2;
        evolve(across, size, 40);
        if (x + direction >= 0 && x + direction < columns)
            MPI_Send(across, size, MPI_DOUBLE, rank + direction, 0, MPI_COMM_WORLD);
        if (y + direction >= 0 && y + direction < rows)
            MPI_Send(down, size, MPI_DOUBLE, rank + direction * columns, 1, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 10), size = argument(argc, argv, 2, 3000), columns = 1;
    double since = MPI_Wtime(), *across = numbers(size), *down = numbers(size);
    for (int divisor = 1; divisor * divisor <= ranks; divisor++)
        if (ranks % divisor == 0)
            columns = divisor;
    for (int step = 0; step < steps; step++) {
        sweep(1, columns, 8, size, across, down);
        sweep(-1, columns, 8, size, across, down);
    }
    return finish(across, size, since);
}
