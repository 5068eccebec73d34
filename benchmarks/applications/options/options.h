/* A book of options is priced on trees and by simulation, and a book of bonds is solved for its yields. */
struct option {
    double spot, strike, rate, volatility, years, barrier;
};

struct bond {
    double price, coupon;
    int periods;
};

double american_put(const struct option *o, int steps, double *values, double *prices);
double barrier_call(const struct option *o, int paths, int steps, const float *normals, double *prices);
void solve_yields(int count, const struct bond *bonds, double *yields);
