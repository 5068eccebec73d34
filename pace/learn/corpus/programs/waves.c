/* Shallow water with dissolved tracers, in the manner of Fortran: arrays of a fixed size, of which a part is used. */
#include "inputs.h"

#define ROWS 300
#define COLUMNS 400
#define TRACERS 6

double height[ROWS][COLUMNS], east[ROWS][COLUMNS], north[ROWS][COLUMNS], tracer[TRACERS][ROWS][COLUMNS];
double zonal[ROWS], coast[COLUMNS], decay[TRACERS];

void start(int m, int n, int kinds) {
    int i, j, k;
    for (i = 0; i < m; i++)
        for (j = 0; j < n; j++) height[i][j] = 1 + 0.01 * ((i * 7 + j * 3) % 11);
    for (k = 0; k < kinds; k++) decay[k] = 1 - 0.01 * k;
    for (j = 0; j < n; j++) coast[j] = (double)j / n;
    for (k = 0; k < kinds; k++)
        for (i = 0; i < m; i++)
            for (j = 0; j < n; j++) tracer[k][i][j] = coast[j];
}

void accelerate(int m, int n, double dt, double h[ROWS][COLUMNS], double u[ROWS][COLUMNS], double v[ROWS][COLUMNS]) {
    int i, j;
    for (i = 0; i < m; i++)
        for (j = 1; j < n; j++) u[i][j] -= dt * (h[i][j] - h[i][j - 1]);
    for (j = 0; j < n; j++)
        for (i = 1; i < m; i++) v[i][j] -= dt * (h[i][j] - h[i - 1][j]);
    for (i = 0; i < m; i++) u[i][0] = u[i][n - 1] = 0;
    for (j = 0; j < n; j++) v[0][j] = v[m - 1][j] = 0;
}

void carry(int m, int n, double dt, double keep, double c[][COLUMNS]) {
    int i, j;
    for (i = 1; i <= m - 2; i++)
        for (j = 1; j <= n - 2; j++) c[i][j] = keep * c[i][j] - dt * (east[i][j] * (c[i][j] - c[i][j - 1]) + north[i][j] * (c[i][j] - c[i - 1][j]));
}

void advance(int steps, int m, int n, int kinds, double dt) {
    int step, i, j, k;
    for (step = 1; step <= steps; step++) {
        accelerate(m, n, dt, height, east, north);
        for (i = 0; i < m - 1; i++)
            for (j = 0; j < n - 1; j++) height[i][j] -= dt * (east[i][j + 1] - east[i][j] + north[i + 1][j] - north[i][j]);
        if (step % 10 == 0)
            for (k = 0; k < kinds; k++) carry(m, n, 10 * dt, decay[k], tracer[k]);
    }
}

void report(int m, int n, int every, double field[ROWS][COLUMNS], double mean[ROWS]) {
    int i, j;
    for (i = 0; i < m; i++) {
        mean[i] = 0;
        for (j = 0; j < n; j++) mean[i] += field[i][j] / n;
    }
    for (i = 0; i < m; i += every) printf("%d %g\n", i, mean[i]);
}

int main(int argc, char **argv) {
    int m = argument(argc, argv, 1, 240), n = argument(argc, argv, 2, 360), kinds = argument(argc, argv, 3, 3);
    start(m, n, kinds);
    advance(argument(argc, argv, 4, 40), m, n, kinds, 0.1);
    report(m, n, m / 12, height, zonal);
    return 0;
}
