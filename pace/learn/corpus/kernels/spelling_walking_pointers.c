/* C = A B, without subscripts. */
void kernel(int m, int n, int p, double *c, const double *a, const double *b) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            const double *left = a + i * p, *right = b + j;
            double sum = 0;
            for (int k = 0; k < p; k++) {
                sum += *left++ * *right;
                right += n;
            }
            *c++ = sum;
        }
}
