/* An ocean and an atmosphere, each on half of the ranks, exchange fields until the residual is small. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int digits = argument(argc, argv, 1, 12), cells = argument(argc, argv, 2, 20000), half = ranks / 2;
    int is_ocean = rank < half, partner = is_ocean ? rank + half : rank < 2 * half ? rank - half : MPI_PROC_NULL;
    double since = MPI_Wtime(), *own = numbers(cells), *other = numbers(cells), residual = 1, tolerance = 1;
    while (digits-- > 0)
        tolerance /= 10;
    while (residual > tolerance) {
        evolve(own, cells, is_ocean ? 60 : 20);
        MPI_Sendrecv(own, cells, MPI_DOUBLE, partner, 0, other, cells, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        residual *= 0.3 + other[cells / 2] / 10;
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return finish(own, cells, since);
}
