/* Y[i,r,k] = sum over j of X[i,j,k] U[r,j]. */
void kernel(long n, double y[n][n][n], double x[n][n][n], double u[n][n]) {
    for (long i = 0; i < n; i++)
        for (long r = 0; r < n; r++)
            for (long k = 0; k < n; k++) {
                double sum = 0;
                for (long j = 0; j < n; j++) sum += x[i][j][k] * u[r][j];
                y[i][r][k] = sum;
            }
}
