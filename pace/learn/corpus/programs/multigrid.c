/* Solves Poisson's equation by V-cycles, and then moves a tracer with the flow. */
#include "inputs.h"

typedef struct { int n; double **u, **f, **r; } Level;
static int nx, ny, ghosts;

static double **plane(int n) {
    double **rows = allocate((size_t)n, sizeof *rows);
    for (int i = 0; i <= n; i++) rows[i] = allocate((size_t)n, sizeof **rows);
    return rows;
}

static void smooth(Level *g, int sweeps) {
    double **u = g->u;
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int i = 1; i < g->n; i++)
            for (int j = 1; j < g->n; j++) u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] + g->f[i][j]);
}

static double residual(Level *g) {
    int n = g->n;
    double sum = 0, **u = g->u;
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++) {
            g->r[i][j] = g->f[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j];
            sum += g->r[i][j] * g->r[i][j];
        }
    return sqrt(sum);
}

static void coarsen(double **r, Level *coarse) {
    for (int i = 1; i < coarse->n; i++)
        for (int j = 1; j < coarse->n; j++) {
            coarse->f[i][j] = 2 * r[2 * i][2 * j] + 0.5 * (r[2 * i - 1][2 * j] + r[2 * i + 1][2 * j] + r[2 * i][2 * j - 1] + r[2 * i][2 * j + 1]);
            coarse->u[i][j] = 0;
        }
}

static void refine(int n, double **u, double **c) {
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++)
            u[i][j] += 0.25 * (c[i / 2][j / 2] + c[(i + 1) / 2][j / 2] + c[i / 2][(j + 1) / 2] + c[(i + 1) / 2][(j + 1) / 2]);
}

static void cycle(Level *levels, int count, int sweeps) {
    for (int l = 0; l + 1 < count; l++) {
        smooth(&levels[l], sweeps);
        residual(&levels[l]);
        coarsen(levels[l].r, &levels[l + 1]);
    }
    for (int l = count - 1; l > 0; l--) {
        smooth(&levels[l], sweeps);
        refine(levels[l - 1].n, levels[l - 1].u, levels[l].u);
    }
    smooth(levels, sweeps);
}

static void wrap_around(float *c) {
    int width = nx + 2 * ghosts;
    for (int y = 0; y < ny; y++)
        for (int g = 0; g < ghosts; g++) {
            c[y * width + g] = c[y * width + nx + g];
            c[y * width + ghosts + nx + g] = c[y * width + ghosts + g];
        }
}

static double fastest(double **speed) {
    double most = 0;
    for (int y = 0; y < ny; y++)
        for (int x = 0; x < nx; x++)
            if (speed[y][x] > most) most = speed[y][x];
    return most;
}

static double advect(double **speed, double duration) {
    int width = nx + 2 * ghosts;
    float *c = allocate((size_t)(width * ny), sizeof *c);
    double dt = 0.8 / fastest(speed), mass = 0;
    for (int k = 0; k < width * ny; k++) c[k] = (float)uniform();
    for (double t = 0; t < duration; t += dt) {
        wrap_around(c);
        for (int y = 0; y < ny; y++) {
            float *row = c + y * width + ghosts;
            for (int x = nx - 1; x >= 0; x--) row[x] -= (float)(dt * speed[y][x]) * (row[x] - row[x - 1]);
        }
    }
    for (int k = 0; k < width * ny; k++) mass += c[k];
    return mass;
}

int main(int argc, char **argv) {
    Level levels[16];
    int count = 0, cycles = 0;
    nx = ny = argument(argc, argv, 1, 128);
    ghosts = argument(argc, argv, 2, 2);
    for (int n = nx; n >= 2; n /= 2) levels[count++] = (Level){n, plane(n), plane(n), plane(n)};
    for (int y = 1; y < ny; y++)
        for (int x = 1; x < nx; x++) levels[0].f[y][x] = uniform() / (nx * ny);
    while (residual(levels) > 1e-10 && cycles++ < 50) cycle(levels, count, argument(argc, argv, 3, 2));
    printf("%d %g\n", cycles, advect(levels[0].u, 3000));
    return 0;
}
