/* Forces between all pairs of bodies. Each rank's bodies travel once around a ring. */
#include "common.h"

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 12), bodies = argument(argc, argv, 2, 4000), sample = 64;
    double since = MPI_Wtime(), *own = numbers(bodies), *guests = numbers(bodies), *force = numbers(bodies);
    for (int step = 0; step < steps; step++) {
        memcpy(guests, own, (size_t)bodies * sizeof *own);
        for (int hop = 0; hop < ranks; hop++) {
            for (int i = 0; i < bodies; i++)
                for (int j = 0; j < sample; j++) {
                    double distance = own[i] - guests[j];
                    force[i] += distance / (1 + distance * distance);
                }
            MPI_Sendrecv_replace(guests, bodies, MPI_DOUBLE, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < bodies; i++)
            own[i] -= 1e-6 * force[i];
    }
    return finish(own, bodies, since);
}
