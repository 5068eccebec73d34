/* A Jacobi solver on a Cartesian grid of ranks, with non-blocking calls and a vector type for the columns. */
#include "common.h"

enum { FIELDS = 8 };

struct tile {
    MPI_Comm grid;
    MPI_Datatype column;
    int side, north, south, west, east;
};

static double *cell(const struct tile *tile, double *values, int i, int j)
{
    return values + (i * (tile->side + 2) + j) * FIELDS;
}

static void exchange(const struct tile *tile, double *u)
{
    MPI_Request requests[8];
    int n = tile->side;
    MPI_Irecv(cell(tile, u, 0, 1), n * FIELDS, MPI_DOUBLE, tile->north, 0, tile->grid, &requests[0]);
    MPI_Irecv(cell(tile, u, n + 1, 1), n * FIELDS, MPI_DOUBLE, tile->south, 1, tile->grid, &requests[1]);
    MPI_Irecv(cell(tile, u, 1, 0), 1, tile->column, tile->west, 2, tile->grid, &requests[2]);
    MPI_Irecv(cell(tile, u, 1, n + 1), 1, tile->column, tile->east, 3, tile->grid, &requests[3]);
    MPI_Isend(cell(tile, u, n, 1), n * FIELDS, MPI_DOUBLE, tile->south, 0, tile->grid, &requests[4]);
    MPI_Isend(cell(tile, u, 1, 1), n * FIELDS, MPI_DOUBLE, tile->north, 1, tile->grid, &requests[5]);
    MPI_Isend(cell(tile, u, 1, n), 1, tile->column, tile->east, 2, tile->grid, &requests[6]);
    MPI_Isend(cell(tile, u, 1, 1), 1, tile->column, tile->west, 3, tile->grid, &requests[7]);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

static void relax(int side, const double *u, double *v)
{
    int row = (side + 2) * FIELDS;
    for (int i = 1; i <= side; i++)
        for (int j = FIELDS; j < (side + 1) * FIELDS; j++) {
            int at = i * row + j;
            v[at] = 0.25 * (u[at - row] + u[at + row] + u[at - FIELDS] + u[at + FIELDS]);
        }
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    struct tile tile = {.side = argument(argc, argv, 2, 200)};
    int steps = argument(argc, argv, 1, 100), shape[2] = {0, 0}, periodic[2] = {0, 0};
    int count = (tile.side + 2) * (tile.side + 2) * FIELDS;
    double since = MPI_Wtime(), *u = numbers(count), *v = numbers(count), largest;
    MPI_Dims_create(ranks, 2, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 0, &tile.grid);
    MPI_Cart_shift(tile.grid, 0, 1, &tile.north, &tile.south);
    MPI_Cart_shift(tile.grid, 1, 1, &tile.west, &tile.east);
    MPI_Type_vector(tile.side, FIELDS, (tile.side + 2) * FIELDS, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);
    for (int step = 0; step < steps; step += 2) {
        exchange(&tile, u);
        relax(tile.side, u, v);
        exchange(&tile, v);
        relax(tile.side, v, u);
        if (step % 10 == 0)
            MPI_Allreduce(cell(&tile, u, 1, 1), &largest, 1, MPI_DOUBLE, MPI_MAX, tile.grid);
    }
    MPI_Type_free(&tile.column);
    return finish(u, count, since);
}
