/* Solves L X = B in place, one right-hand side after another. */
void kernel(int m, int n, double *b, const double *l) {
    for (int rhs = 0; rhs < n; rhs++)
        for (int i = 0; i < m; i++) {
            double rest = b[i * n + rhs];
            for (int k = 0; k < i; k++) rest -= l[i * m + k] * b[k * n + rhs];
            b[i * n + rhs] = rest / l[i * m + i];
        }
}
