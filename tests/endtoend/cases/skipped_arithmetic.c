/* Every operation that a condition skips would raise an exception. Those that run are exact. */
#include <fenv.h>
#include <math.h>
#include <string.h>
#include "../../traps/trap.h"
enum { N = 23, M = 43 };
double x[N][M], y[N][M], sums[M];
float f[N][M], g[N][M];
long long wide[N][M];
int valid[N][M], whole[N][M];

#define EACH for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)
KERNEL void product(int n, int m) { EACH if (valid[i][j]) sums[j] += x[i][j] * x[i][j]; }
KERNEL void read_anyway(int n, int m) { EACH y[i][j] = x[i][j] < 4 ? x[i][j] * 4 - 1 : 0; }
KERNEL void floats(int n, int m) { EACH { float v = f[i][j]; g[i][j] = valid[i][j] ? (v + 1) * v : v; } }
KERNEL void comparison(int n, int m) { EACH { double v = x[i][j]; whole[i][j] = valid[i][j] && v < 3; } }
KERNEL void chain(int n, int m) {
    EACH { double v = x[i][j]; y[i][j] = !valid[i][j] ? v : v < 3 ? v * v : v > 3 ? v * 1e308 * 0.1 : v + v; }
}
KERNEL void narrowing(int n, int m) { EACH { double v = x[i][j]; g[i][j] = valid[i][j] ? (float)v : 1; } }
KERNEL void to_integer(int n, int m) { EACH { double v = x[i][j]; whole[i][j] = valid[i][j] ? (int)v : 1; } }
KERNEL void to_real(int n, int m) { EACH { long long v = wide[i][j]; g[i][j] = valid[i][j] ? (float)v : 1; } }
KERNEL void never(int n, int m, double large) { EACH y[i][j] = valid[i][j] > 1 ? large * large : 1; }
KERNEL void never_a_loop(int n, int m, double nan) {
    for (int j = 0; j < m; j++)
        if (valid[0][j] > 1) {
            if (nan > 0)
                for (int i = 0; i < n; i++) y[i][j] = 2;
        } else {
            for (int i = 0; i < n; i++) y[i][j] = 3;
        }
}
KERNEL void mixed(int n, int m, float by) { EACH y[i][j] = valid[i][j] + (float)(valid[i][j] + 1) / by; }

static void fill(int at) {
    static const unsigned long long doubles[] = {0x7ff8ULL << 48, 0x7ff4ULL << 48, 0x7ff0ULL << 48, ~0ULL >> 1 ^ 1ULL << 52, 1};
    static const unsigned floats[] = {0x7fc00000, 0x7fa00000, 0x7f800000, 0x7f7fffff, 1};
    int i = at / M, j = at % M, odd = next_random() % 5;
    x[i][j] = f[i][j] = wide[i][j] = 2 + odd % 2;
    if ((valid[i][j] = next_random() % 3 != 0)) return;
    memcpy(&x[i][j], &doubles[odd], 8), memcpy(&f[i][j], &floats[odd], 4), wide[i][j] = ~0ULL >> 1;
}

#define TRY(call, result) feclearexcept(FE_ALL_EXCEPT), call, printf("flags %d ", fetestexcept(FE_ALL_EXCEPT)), show(#call, result, sizeof result)
int main(void) {
    volatile int n = N, m = M;
    volatile double large = 1e300, nan = NAN;
    for (int at = 0; at < N * M; at++) fill(at);
    TRY(product(n, m), sums);
    TRY(floats(n, m), g);
    TRY(comparison(n, m), whole);
    TRY(chain(n, m), y);
    TRY(narrowing(n, m), g);
    TRY(to_integer(n, m), whole);
    TRY(to_real(n, m), g);
    TRY(never(n, m, large), y);
    TRY(never_a_loop(n, m, nan), y);
    TRY(mixed(n, m, n / 10), y);
    for (int at = 0; at < N * M; at++) x[at / M][at % M] = at % 3 ? 2 : 1e308;
    TRY(read_anyway(n, m), y);
}
