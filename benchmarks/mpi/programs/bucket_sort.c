/* Keys go to the rank that owns their range. The keys are skewed, so the counts depend on the data. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 15), count = argument(argc, argv, 2, 30000);
    double since = MPI_Wtime(), *keys = numbers(count), *sorted = numbers(count), *arrived = numbers(count * ranks);
    int *counts = malloc(5 * (size_t)ranks * sizeof *counts), *firsts = counts + ranks, *next = firsts + ranks;
    int *their_counts = next + ranks, *their_firsts = their_counts + ranks, total = 0;
    for (int step = 0; step < steps; step++) {
        memset(counts, 0, (size_t)ranks * sizeof *counts);
        for (int i = 0; i < count; i++) {
            keys[i] = rand() / (RAND_MAX + 1.0);
            keys[i] *= keys[i];
            counts[(int)(keys[i] * ranks)]++;
        }
        for (int owner = 0, first = 0; owner < ranks; first += counts[owner++])
            firsts[owner] = next[owner] = first;
        for (int i = 0; i < count; i++)
            sorted[next[(int)(keys[i] * ranks)]++] = keys[i];
        MPI_Alltoall(counts, 1, MPI_INT, their_counts, 1, MPI_INT, MPI_COMM_WORLD);
        total = 0;
        for (int owner = 0; owner < ranks; total += their_counts[owner++])
            their_firsts[owner] = total;
        MPI_Alltoallv(sorted, counts, firsts, MPI_DOUBLE, arrived, their_counts, their_firsts, MPI_DOUBLE,
                      MPI_COMM_WORLD);
        evolve(arrived, total, 20);
    }
    return finish(arrived, total, since);
}
