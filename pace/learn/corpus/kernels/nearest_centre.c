/* The assignment step of k-means. */
void kernel(int points, int centres, int dim, int *label, const double *x, const double *centre) {
    for (int p = 0; p < points; p++) {
        double best = 1e300;
        int winner = 0;
        for (int c = 0; c < centres; c++) {
            double sum = 0;
            for (int k = 0; k < dim; k++) {
                double off = x[p * dim + k] - centre[c * dim + k];
                sum += off * off;
            }
            if (sum < best) {
                best = sum;
                winner = c;
            }
        }
        label[p] = winner;
    }
}
