double weigh(double x);

void sum_columns(int n, double a[][300], double *sums)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            sums[j] += a[i][j];
}

void weigh_all(int n, double a[][300])
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a[i][j] = weigh(a[i][j]);
}
