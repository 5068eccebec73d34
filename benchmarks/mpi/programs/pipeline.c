/* Frames pass through one stage on each rank. Every third stage is dearer, and every second halves its output. */
#include "common.h"

static int frame_size(int stage, int size)
{
    return stage % 2 ? size / 2 : size;
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int frames = argument(argc, argv, 1, 150), size = argument(argc, argv, 2, 6000);
    double since = MPI_Wtime(), *frame = numbers(size);
    for (int number = 0; number < frames; number++) {
        if (rank > 0)
            MPI_Recv(frame, size, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        evolve(frame, size, rank % 3 == 1 ? 60 : 20);
        if (rank + 1 < ranks)
            MPI_Send(frame, frame_size(rank, size), MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    }
    return finish(frame, size, since);
}
