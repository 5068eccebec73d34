/* A matrix product on a grid of ranks. Blocks are broadcast along the rows, and rolled along the columns. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 30), n = argument(argc, argv, 2, 100), width = ranks % 2 ? 1 : 2;
    int across, down, height;
    double since = MPI_Wtime(), *a = numbers(n * n), *b = numbers(n * n), *c = numbers(n * n);
    MPI_Comm row, column;
    MPI_Comm_split(MPI_COMM_WORLD, rank / width, rank, &row);
    MPI_Comm_split(MPI_COMM_WORLD, rank % width, -rank, &column);
    MPI_Comm_rank(row, &across);
    MPI_Comm_rank(column, &down);
    MPI_Comm_size(column, &height);
    for (int step = 0; step < steps; step++) {
        MPI_Bcast(a, n * n, MPI_DOUBLE, step % width, row);
        for (int i = 0; i < n; i++)
            for (int k = 0; k < n; k++)
                for (int j = 0; j < n; j++)
                    c[i * n + j] += a[i * n + k] * b[k * n + j];
        MPI_Sendrecv_replace(b, n * n, MPI_DOUBLE, (down + 1) % height, 0, (down + height - 1) % height, 0, column,
                             MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&row);
    MPI_Comm_free(&column);
    return finish(c, n * n, since);
}
