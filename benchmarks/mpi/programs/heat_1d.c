/* Heat conduction in a plate that is cut into strips. Neighbours exchange one row in each step. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 100), width = argument(argc, argv, 2, 4096), rows = 512 / ranks + 1;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    double since = MPI_Wtime(), *now = numbers((rows + 2) * width), *next = numbers((rows + 2) * width);
    for (int step = 0; step < steps; step++) {
        MPI_Sendrecv(now + width, width, MPI_DOUBLE, above, 0, now + (rows + 1) * width, width, MPI_DOUBLE, below, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(now + rows * width, width, MPI_DOUBLE, below, 1, now, width, MPI_DOUBLE, above, 1, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 1; i <= rows; i++)
            for (int j = 1; j < width - 1; j++) {
                const double *at = now + i * width + j;
                next[i * width + j] = 0.25 * (at[-width] + at[width] + at[-1] + at[1]);
            }
        double *swap = now;
        now = next;
        next = swap;
    }
    return finish(now + width, rows * width, since);
}
