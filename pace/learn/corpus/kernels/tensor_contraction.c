/* Z[a,b,c,d] += sum over e and f of X[a,e,b,f] Y[d,f,c,e]. */
#define AT(i, j, k, l) ((((i) * n + (j)) * n + (k)) * n + (l))

void kernel(int n, double *z, const double *x, const double *y) {
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            for (int c = 0; c < n; c++)
                for (int d = 0; d < n; d++)
                    for (int e = 0; e < n; e++)
                        for (int f = 0; f < n; f++) z[AT(a, b, c, d)] += x[AT(a, e, b, f)] * y[AT(d, f, c, e)];
}
