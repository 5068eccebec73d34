/* What the MPI programs share. Each takes optional numbers as arguments, makes its own input, and prints a checksum. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;

static inline void start(int *argc, char ***argv)
{
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

static inline int argument(int argc, char **argv, int position, int usual)
{
    return position < argc ? atoi(argv[position]) : usual;
}

static inline double *numbers(int count)
{
    double *values = malloc((size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (i % 97 + rank % 13) / 128.0;
    return values;
}

/* Stands for a program's physics: some steps of the logistic map on each value. */
static inline void evolve(double *values, int count, int steps)
{
    for (int i = 0; i < count; i++) {
        double x = values[i];
        for (int step = 0; step < steps; step++)
            x = 3.2 * x * (1 - x);
        values[i] = x;
    }
}

/* The time goes to standard error, so that the outputs of two runs can be compared. */
static inline int finish(const double *values, int count, double since)
{
    double own = 0, sum = 0;
    for (int i = 0; i < count; i++)
        own += values[i];
    MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("checksum %.6g\n", sum);
        fprintf(stderr, "seconds %.6f\n", MPI_Wtime() - since);
    }
    return MPI_Finalize();
}
