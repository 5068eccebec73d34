/* Roots, series, integrals, an orbit, a fitted polynomial and an option's price. */
#include "inputs.h"

static double horner(const double *c, int degree, double x) {
    double value = c[degree];
    while (degree-- > 0) value = value * x + c[degree];
    return value;
}

static double bisect(const double *c, int degree, double low, double high) {
    while (high - low > 1e-10) {
        double middle = (low + high) / 2;
        if (horner(c, degree, middle) * horner(c, degree, low) > 0) low = middle;
        else high = middle;
    }
    return low;
}

static double anomaly(double mean, double eccentricity, int most) {
    double angle = mean;
    for (int i = 0; i < most; i++) {
        double step = (angle - eccentricity * sin(angle) - mean) / (1 - eccentricity * cos(angle));
        angle -= step;
        if (fabs(step) < 1e-13) break;
    }
    return angle;
}

static double bessel(double x) {
    double term = 1, sum = 1;
    for (int k = 1; fabs(term) > 1e-16 * fabs(sum); k++) sum += term *= -x * x / (4.0 * k * k);
    return sum;
}

static double simpson(double (*f)(double), double a, double b, int panels) {
    double h = (b - a) / panels, sum = f(a) + f(b);
    for (int i = 1; i < panels; i++) sum += (i % 2 ? 4 : 2) * f(a + i * h);
    return sum * h / 3;
}

static void slope(const double *y, double *dy) {
    double cube = pow(y[0] * y[0] + y[1] * y[1], 1.5);
    dy[0] = y[2], dy[1] = y[3], dy[2] = -y[0] / cube, dy[3] = -y[1] / cube;
}

static void integrate(double *y, int equations, int stages, double end, double h) {
    static const double advance[] = {0, 0.5, 0.5, 1}, weight[] = {1, 2, 2, 1};
    double k[5][8] = {{0}}, trial[8] = {0}, t = 0;
    while (t < end) {
        for (int s = 0; s < stages; s++) {
            for (int e = 0; e < equations; e++) trial[e] = y[e] + h * advance[s] * k[s][e];
            slope(trial, k[s + 1]);
        }
        for (int e = 0; e < equations; e++)
            for (int s = 0; s < stages; s++) y[e] += h / 6 * weight[s] * k[s + 1][e];
        t += h;
    }
}

static void fit(const double *x, const double *y, int points, double *c, int terms) {
    double a[8][9] = {{0}};
    for (int p = 0; p < points; p++)
        for (int i = 0; i < terms; i++) {
            for (int j = 0; j < terms; j++) a[i][j] += pow(x[p], i + j);
            a[i][terms] += y[p] * pow(x[p], i);
        }
    for (int k = 0; k < terms; k++)
        for (int i = k + 1; i < terms; i++)
            for (int j = terms; j >= k; j--) a[i][j] -= a[i][k] / a[k][k] * a[k][j];
    for (int i = terms - 1; i >= 0; i--) {
        c[i] = a[i][terms];
        for (int j = i + 1; j < terms; j++) c[i] -= a[i][j] * c[j];
        c[i] /= a[i][i];
    }
}

static double by_lattice(int steps, double up) {
    double *value = allocate((size_t)steps, sizeof *value);
    for (int i = 0; i <= steps; i++) value[i] = fmax(pow(up, 2 * i - steps) - 1, 0);
    for (int t = steps - 1; t >= 0; t--)
        for (int i = 0; i <= t; i++) value[i] = 0.5 * (value[i] + value[i + 1]);
    return value[0];
}

static double by_chance(long paths, int days) {
    double sum = 0;
    for (long path = 0; path < paths; path++) {
        double price = 1;
        for (int day = 0; day < days; day++) price *= 1 + 0.04 * (uniform() - 0.5);
        sum += fmax(price - 1, 0);
    }
    return sum / (double)paths;
}

static long escapes(int side, int most) {
    long total = 0;
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            double re = 0, im = 0;
            for (int n = 0; n < most && re * re + im * im < 4; n++, total++) {
                double next = re * re - im * im + 3.0 * column / side - 2;
                im = 2 * re * im + 3.0 * row / side - 1.5;
                re = next;
            }
        }
    return total;
}

int main(int argc, char **argv) {
    int points = argument(argc, argv, 1, 500), terms = argument(argc, argv, 2, 5);
    double *x = allocate(2 * (size_t)points, sizeof *x), *y = x + points, c[8] = {0}, orbit[8] = {1, 0, 0, 1.1};
    for (int p = 0; p < points; p++) x[p] = 6.0 * p / points, y[p] = cos(anomaly(x[p], 0.4, points / 10));
    fit(x, y, points, c, terms);
    integrate(orbit, argument(argc, argv, 3, 4), argument(argc, argv, 4, 4), 30, 0.01);
    printf("%g %g %g\n", bisect(c, terms - 1, 0, 3), simpson(bessel, 0, 10, 2 * points), orbit[0]);
    printf("%g %g %ld\n", by_lattice(points, 1.01), by_chance(20L * points, points / 8), escapes(points / 2, points / 5));
    return 0;
}
