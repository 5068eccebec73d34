/* Pressure and speed of sound from the conserved quantities of each cell, with a floor on the pressure. */
#include <math.h>

void kernel(int n, double *pressure, double *sound, const double *state) {
    for (int i = 0; i < n; i++) {
        const double *cell = state + 4 * i;
        double rho = 1 + cell[0], kinetic = (cell[1] * cell[1] + cell[2] * cell[2]) / (2 * rho);
        double p = 0.4 * (cell[3] - kinetic);
        if (p < 1e-6) p = 1e-6;
        pressure[i] = p;
        sound[i] = sqrt(1.4 * p / rho);
    }
}
