#ifndef KERNELS_H
#define KERNELS_H

/* Matrices are n by n and stored by rows. */

void multiply(int n, const double *a, const double *b, double *c);
void factorize(int n, double *a);
void diffuse(int n, int steps, double *grid, double *next);
void column_norms(int n, const double *a, double *norms);

#endif
