int printf(const char *, ...);
void sum_columns(int n, double a[][300], double *sums);
void weigh_all(int n, double a[][300]);

static double a[300][300], sums[300];

double weigh(double x) { return 0.5 * x + 1; }

int main(void)
{
    int round = 0;
    weigh_all(280, a);
    do
        sum_columns(280, a, sums);
    while (++round < 3000);
    printf("%g\n", sums[279]);
}
