/* Calls whose results depend on what the native compiler knows, or on the order in which it passes the operands. */
#include <math.h>
#include "../../traps/trap.h"
enum { N = 12, M = 301 };
float in[N][M], out[N][M], low[M];
double wide[N][M];

#define EACH for (int j = 0; j < m; j++) for (int i = 0; i < N; i++)
static const float angles[N] = {0.37f, 0.74f, 1.11f, 1.48f, 1.85f, 2.22f, 2.59f, 2.96f, 3.33f, 3.7f, 0.19f, 0.23f};
static inline __attribute__((always_inline)) void scaled(int m, float step) { EACH out[i][j] = in[i][j] * tanhf(i * step); }
KERNEL void known_step(int m) { scaled(m, 0.37f); }
KERNEL void known_table(int m) { EACH out[i][j] = in[i][j] * tanhf(angles[i]); }
KERNEL void known_exponent(int m) { double two = 2; EACH wide[i][j] = pow(wide[i][j] + 3, two); }
KERNEL void known_branch(int m) { EACH out[i][j] = tanhf(in[i][j] > 0.2f ? 0.37f : in[i][j]); }
KERNEL void fast_invariant(int m) { float rate = 0.37f; EACH out[i][j] = in[i][j] * tanhf(rate); }
KERNEL void fast_unknown_step(int m, float step) { EACH out[i][j] = in[i][j] * tanhf(i * step); }
KERNEL void fast_square(int m) { EACH wide[i][j] = pow(wide[i][j], 2); }
KERNEL void fast_rectified(int m) { EACH out[i][j] = fmaxf(0, -in[i][j]) + fminf(-in[i][j], 0) * 0; }
KERNEL void fast_clamped(int m, float bound) { EACH out[i][j] = fminf(in[i][j] * -2, bound); }
KERNEL void fast_least(int m) { EACH low[j] = fminf(low[j], in[i][j]); }
KERNEL float fast_residual(int m, float most) { EACH most = fmaxf(most, fabsf(in[i][j] - out[i][j])); return most; }
KERNEL void products(int m) { EACH low[j] = fmaxf(low[j], in[i][j] * -in[0][j]); }

#define TRY(call, result) call, show(#call, result, sizeof result)
int main(void) {
    volatile int m = M;
    volatile float step = 0.37f, zero = 0;
    for (int at = 0; at < N * M; at++) wide[at / M][at % M] = in[at / M][at % M] = at % 5 ? next_random() / 2e9 : 0;
    for (int at = 0; at < N * M; at++) wide[at / M][at % M] /= 3;
    TRY(known_step(m), out), TRY(known_table(m), out), TRY(known_exponent(m), wide), TRY(known_branch(m), out);
    TRY(fast_invariant(m), out), TRY(fast_unknown_step(m, step), out), TRY(fast_square(m), wide);
    TRY(fast_rectified(m), out), TRY(fast_clamped(m, step), out), TRY(fast_clamped(m, zero), out);
    TRY(fast_least(m), low), TRY(products(m), low);
    printf("%a %a\n", fast_residual(m, zero), fast_residual(m, -zero));
    for (int at = 0; at < N * M; at += 2) in[at / M][at % M] = -0.0f;
    TRY(fast_least(m), low);
}
