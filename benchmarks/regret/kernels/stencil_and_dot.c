/* A step of conjugate gradients: a five-point operator, and the product of its result with its operand. */
void kernel(int h, int w, double *q, double *result, const double *p) {
    double dot = 0;
#pragma omp parallel for reduction(+ : dot)
    for (int y = 1; y <= h; y++)
        for (int x = 1; x <= w; x++) {
            int at = y * (w + 2) + x;
            q[at] = 5 * p[at] - p[at - 1] - p[at + 1] - p[at - w - 2] - p[at + w + 2];
            dot += p[at] * q[at];
        }
    *result = dot;
}
