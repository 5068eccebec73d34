static void pace_kernel_c384_kernel(long long n, long long m, double *__restrict scale, double *__restrict a, double *__restrict b)
{
    for (long long i = 0; i < m; i++) {
        if (n >= 2) {
            double scale_1 = scale[i];
            double scale_2 = scale_1;
            if (n >= 2) {
                double fixed = scale_2 / (double)3;
                if (n >= 2) {
                    double a_1 = a[n * i];
                    double *a_at = a + (n * i + 1);
                    double *b_at = b + (n * i + 1);
                    for (long long at = 0; at < n - 1; at++) {
                        double a_2 = a_1;
                        double a_3 = a_at[at];
                        double b_1 = a_3 + (double)1;
                        double a_4 = b_1 + a_2 * fixed;
                        a_at[at] = a_4;
                        double b_2 = (double)0;
                        b_at[at] = b_2;
                        a_1 = a_4;
                    }
                }
            }
        }
    }
}
