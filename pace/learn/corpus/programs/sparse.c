/* Assembles a stiffness matrix from elements, and solves it by preconditioned conjugate gradients. */
#include "inputs.h"

typedef struct { int rows, *start, *column; double *value; } Matrix;
typedef struct { int elements, nodes, corners, *node; } Mesh;
enum { WIDEST = 12 };

static Mesh square(int side) {
    Mesh mesh = {side * side, (side + 1) * (side + 1), 4, allocate((size_t)(4 * side * side), sizeof(int))};
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            int *node = mesh.node + 4 * (y * side + x), corner = y * (side + 1) + x;
            node[0] = corner, node[1] = corner + 1, node[2] = corner + side + 2, node[3] = corner + side + 1;
        }
    return mesh;
}

static void add_entry(Matrix *a, int *length, int row, int column, double value) {
    int at = a->start[row], end = at + length[row];
    while (at < end && a->column[at] < column) at++;
    if (at == end || a->column[at] != column) {
        for (int k = end; k > at; k--) a->column[k] = a->column[k - 1], a->value[k] = a->value[k - 1];
        a->column[at] = column, a->value[at] = 0, length[row]++;
    }
    a->value[at] += value;
}

static Matrix assemble(const Mesh *mesh) {
    size_t n = (size_t)mesh->nodes;
    Matrix a = {mesh->nodes, allocate(n, sizeof(int)), allocate(n * WIDEST, sizeof(int)), allocate(n * WIDEST, sizeof(double))};
    int *length = allocate(n, sizeof *length), used = 0;
    for (int i = 0; i < a.rows; i++) a.start[i] = i * WIDEST;
    for (int e = 0; e < mesh->elements; e++) {
        const int *node = &mesh->node[e * mesh->corners];
        for (int i = 0; i < mesh->corners; i++)
            for (int j = 0; j < mesh->corners; j++) add_entry(&a, length, node[i], node[j], i == j ? 3.01 : -1);
    }
    for (int i = 0; i < a.rows; i++) {
        int from = a.start[i];
        a.start[i] = used;
        for (int k = 0; k < length[i]; k++, used++) a.column[used] = a.column[from + k], a.value[used] = a.value[from + k];
    }
    a.start[n] = used;
    free(length);
    return a;
}

static void multiply(const Matrix *a, const double *x, double *y) {
    for (int i = 0; i < a->rows; i++) {
        int end = a->start[i + 1];
        y[i] = 0;
        for (int k = a->start[i]; k < end; k++) y[i] += a->value[k] * x[a->column[k]];
    }
}

static void precondition(const Matrix *a, const double *r, double *z) {
    for (int i = 0; i < a->rows; i++) {
        double sum = r[i];
        int k;
        for (k = a->start[i]; a->column[k] < i; k++) sum -= a->value[k] * z[a->column[k]];
        z[i] = sum / a->value[k];
    }
    for (int i = a->rows - 1; i >= 0; i--) {
        double sum = 0;
        int k;
        for (k = a->start[i + 1] - 1; a->column[k] > i; k--) sum += a->value[k] * z[a->column[k]];
        z[i] -= sum / a->value[k];
    }
}

static double dot(int n, const double *x, const double *y) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

static void add_scaled(int n, double scale, const double *x, double *y) {
    while (n--) *y++ += scale * *x++;
}

static int solve(const Matrix *a, double *r, double *x, int most, double tolerance) {
    int n = a->rows, step;
    double *z = allocate(3 * (size_t)n, sizeof *z), *p = z + n, *q = p + n, last = 1;
    for (step = 0; step < most; step++) {
        precondition(a, r, z);
        double now = dot(n, r, z);
        if (sqrt(now) < tolerance) break;
        for (int i = 0; i < n; i++) p[i] = z[i] + now / last * p[i];
        multiply(a, p, q);
        double length = now / dot(n, p, q);
        add_scaled(n, length, p, x);
        add_scaled(n, -length, q, r);
        last = now;
    }
    free(z);
    return step;
}

static double largest(const double *value, int count) {
    double most = 0;
    for (int k = 0; k < count; k++) most = fmax(most, fabs(value[k]));
    return most;
}

int main(int argc, char **argv) {
    Mesh mesh = square(argument(argc, argv, 1, 70));
    Matrix a = assemble(&mesh);
    double *force = allocate((size_t)a.rows, sizeof *force), *x = allocate((size_t)a.rows, sizeof *x);
    for (int i = 0; i < a.rows; i++) force[i] = uniform();
    printf("%d\n", solve(&a, force, x, argument(argc, argv, 2, 500), 1e-8 * largest(a.value, a.start[a.rows])));
    return 0;
}
