/* Solves L x = b. */
void kernel(int n, double *x, double **l, const double *b) {
    for (int i = 0; i < n; i++) {
        double known = 0;
        for (int j = 0; j < i; j++) known += l[i][j] * x[j];
        x[i] = (b[i] - known) / l[i][i];
    }
}
