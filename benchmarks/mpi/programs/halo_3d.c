/* Diffusion in a periodic cube, with persistent requests and subarray types for the faces. */
#include "common.h"

static MPI_Datatype face(int side, int axis, int layer)
{
    MPI_Datatype type;
    int sizes[3] = {side + 2, side + 2, side + 2}, part[3] = {side, side, side}, first[3] = {1, 1, 1};
    part[axis] = 1;
    first[axis] = layer;
    MPI_Type_create_subarray(3, sizes, part, first, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int steps = argument(argc, argv, 1, 60), side = argument(argc, argv, 2, 48), n = side + 2;
    int shape[3] = {0, 0, 0}, periodic[3] = {1, 1, 1};
    double since = MPI_Wtime(), *u = numbers(n * n * n), *v = numbers(n * n * n);
    MPI_Comm cube;
    MPI_Request requests[12];
    MPI_Dims_create(ranks, 3, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 3, shape, periodic, 0, &cube);
    for (int axis = 0; axis < 3; axis++) {
        int low, high;
        MPI_Cart_shift(cube, axis, 1, &low, &high);
        MPI_Recv_init(u, 1, face(side, axis, 0), low, 2 * axis, cube, &requests[4 * axis]);
        MPI_Recv_init(u, 1, face(side, axis, side + 1), high, 2 * axis + 1, cube, &requests[4 * axis + 1]);
        MPI_Send_init(u, 1, face(side, axis, side), high, 2 * axis, cube, &requests[4 * axis + 2]);
        MPI_Send_init(u, 1, face(side, axis, 1), low, 2 * axis + 1, cube, &requests[4 * axis + 3]);
    }
    for (int step = 0; step < steps; step++) {
        MPI_Startall(12, requests);
        MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
        for (int i = 1; i <= side; i++)
            for (int j = 1; j <= side; j++)
                for (int k = 1; k <= side; k++) {
                    int at = (i * n + j) * n + k;
                    v[at] = (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n]) / 6;
                }
        memcpy(u, v, (size_t)(n * n * n) * sizeof *u);
    }
    for (int at = 0; at < 12; at++)
        MPI_Request_free(&requests[at]);
    return finish(u, n * n * n, since);
}
