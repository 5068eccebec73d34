/* Molecular dynamics with cells and lists of neighbours. */
#include "inputs.h"

typedef struct { double x[3], v[3], f[3]; int next, neighbours, neighbour[96]; } Atom;
typedef struct { int count, dimensions, cells, *head; double side, cutoff; Atom *atoms; } System;

static double apart(const System *s, const Atom *a, const Atom *b, double *gap) {
    double square = 0;
    for (int d = 0; d < s->dimensions; d++) {
        gap[d] = a->x[d] - b->x[d];
        gap[d] -= s->side * rint(gap[d] / s->side);
        square += gap[d] * gap[d];
    }
    return square;
}

static int cell_of(const System *s, const Atom *a, int dx, int dy, int dz) {
    int n = s->cells, x = (int)(a->x[0] / s->side * n), y = (int)(a->x[1] / s->side * n), z = (int)(a->x[2] / s->side * n);
    return ((x + dx + n) % n * n + (y + dy + n) % n) * n + (z + dz + n) % n;
}

static void list_neighbours(System *s, int reach) {
    double gap[3];
    for (int c = 0; c < s->cells * s->cells * s->cells; c++) s->head[c] = -1;
    for (int i = 0; i < s->count; i++) {
        Atom *a = &s->atoms[i];
        a->neighbours = 0;
        for (int dx = -reach; dx <= reach; dx++)
            for (int dy = -reach; dy <= reach; dy++)
                for (int dz = -reach; dz <= reach; dz++)
                    for (int j = s->head[cell_of(s, a, dx, dy, dz)]; j >= 0; j = s->atoms[j].next)
                        if (apart(s, a, &s->atoms[j], gap) < s->cutoff * s->cutoff && a->neighbours < 96) a->neighbour[a->neighbours++] = j;
        int home = cell_of(s, a, 0, 0, 0);
        a->next = s->head[home];
        s->head[home] = i;
    }
}

static void forces(System *s) {
    for (Atom *a = s->atoms; a < s->atoms + s->count; a++) a->f[0] = a->f[1] = a->f[2] = 0;
    for (int i = 0; i < s->count; i++) {
        Atom *a = &s->atoms[i];
        for (int k = 0; k < a->neighbours; k++) {
            Atom *b = &s->atoms[a->neighbour[k]];
            double gap[3], r2 = 1 / apart(s, a, b, gap), r6 = r2 * r2 * r2, push = 48 * r6 * (r6 - 0.5) * r2;
            for (int d = 0; d < s->dimensions; d++) a->f[d] += push * gap[d], b->f[d] -= push * gap[d];
        }
    }
}

static void move(Atom *atoms, int count, int dimensions, double side, double dt) {
    for (int i = 0; i < count; i++)
        for (int d = 0; d < dimensions; d++) {
            atoms[i].v[d] += dt * atoms[i].f[d];
            atoms[i].x[d] += dt * atoms[i].v[d];
            while (atoms[i].x[d] < 0) atoms[i].x[d] += side;
            while (atoms[i].x[d] >= side) atoms[i].x[d] -= side;
        }
}

static double gaussian(void) {
    for (;;) {
        double a = 2 * uniform() - 1, b = 2 * uniform() - 1, square = a * a + b * b;
        if (square < 1 && square > 0) return a * sqrt(-2 * log(square) / square);
    }
}

static void place(System *s, int across) {
    for (int i = 0; i < s->count; i++)
        for (int d = 0, rest = i; d < s->dimensions; d++, rest /= across) {
            s->atoms[i].x[d] = (rest % across + 0.5) * s->side / across;
            s->atoms[i].v[d] = gaussian();
        }
}

static void pair_distribution(const System *s, int bins) {
    double gap[3], *count = allocate((size_t)bins, sizeof *count), width = s->side / bins;
    for (int i = 0; i < s->count; i++)
        for (int j = i + 1; j < s->count; j++) count[(int)(sqrt(apart(s, &s->atoms[i], &s->atoms[j], gap)) / width)]++;
    for (int b = 0; b < bins; b++) printf("%g\n", count[b] / ((b + 0.5) * (b + 0.5)));
    free(count);
}

int main(int argc, char **argv) {
    int across = argument(argc, argv, 1, 8), steps = argument(argc, argv, 2, 60), count = across * across * across;
    System s = {count, 3, across / 2, allocate((size_t)count, sizeof(int)), 1.1 * across, 2.2, allocate((size_t)count, sizeof(Atom))};
    place(&s, across);
    for (int step = 0; step < steps; step++) {
        if (step % 15 == 0) list_neighbours(&s, argument(argc, argv, 3, 1));
        forces(&s);
        move(s.atoms, s.count, s.dimensions, s.side, 0.004);
    }
    pair_distribution(&s, argument(argc, argv, 4, 50));
    return 0;
}
