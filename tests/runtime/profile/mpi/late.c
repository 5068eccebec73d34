/* Three ranks, of which the last is late in the way that the argument names. Rank 0 waits for it through rank 1. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile double sink;

/* Reading its own CPU time often can make a thread on a busy core lose that core before every tick of the sampler. */
#define WORK(name, seconds) \
    __attribute__((noinline)) static void name(void) \
    { \
        for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) \
            for (int i = 0; i < 3000000; i++) \
                sink += i; \
    }

WORK(shared_work, 0.05)
WORK(extra_work, 0.4)

int main(int argc, char **argv)
{
    int rank, token = 0, has_come = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < (strcmp(argv[1], "chatter") ? 1 : 60000); turn++)
        MPI_Sendrecv_replace(&token, 1, MPI_INT, rank, 0, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD); /* the barrier */
    usleep(1);
    shared_work();
    if (rank == 2 && !strcmp(argv[1], "work"))
        extra_work();
    if (rank == 2 && !strcmp(argv[1], "sleep"))
        usleep(600000);
    if (rank == 2 && !strcmp(argv[1], "die"))
        raise(SIGKILL);
    if (rank == 2 && !strcmp(argv[1], "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    while (rank == 0 && !has_come)
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
    if (rank < 2)
        MPI_Recv(&token, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank > 0)
        MPI_Send(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD); /* the send */
    return MPI_Finalize();
}
