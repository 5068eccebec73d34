/* Two ranks use MPI in the less common way that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, TURNS = 100 };

static int rank;

static void *exchange(void *tag)
{
    for (int turn = 0, got; turn < TURNS; turn++) {
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, !rank, *(int *)tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Issend(&turn, 1, MPI_INT, !rank, *(int *)tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int level, numbers[THREADS] = {0, 1, 2}, has_threads = !strcmp(argv[1], "threads");
    pthread_t threads[THREADS];
    MPI_Win window;
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int at = 0; at < THREADS * has_threads; at++)
        pthread_create(&threads[at], NULL, exchange, &numbers[at]);
    for (int at = 0; at < THREADS * has_threads; at++)
        pthread_join(threads[at], NULL);
    if (!strcmp(argv[1], "truncation")) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Sendrecv(numbers, 2, MPI_INT, !rank, 0, &level, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (!strcmp(argv[1], "window")) {
        usleep(400000 * (unsigned)rank);
        MPI_Win_create(numbers, sizeof numbers, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_free(&window);
    }
    return MPI_Finalize();
}
