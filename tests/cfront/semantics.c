/* Every function named check_* must be modelled in full, and must print the same when it is printed from its IR. */
#include <complex.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void whole(long long value) { printf("%lld\n", value); }
void real(long double value) { printf("%La\n", value); }
int counter;
int check_tick(void) { return ++counter; }

void check_conversions(unsigned char u, signed char c, unsigned n, long l, float x) {
    whole(u + c), whole(n + c), whole(n + l), whole(c < n), whole(-u), whole(~u), whole(u << 4), whole(c >> 1);
    whole(n * 1ULL + l), whole(c ? n : c), whole((short)n), whole(c / 2), whole(c % 4), whole(sizeof(u + u));
    u += 200, c *= 1.5, n /= -2, x += 0.1, l -= n;
    whole(u), whole(c), whole(n), real(x), whole(l), real(x * n), real(x / 3.0L);
    bool b = x;
    whole(b), b++, whole(b), b--, b--, whole(b), b = 256, whole(b), b = &counter, whole(b + true);
    u = 255, whole(u++), whole(u), whole(--u);
}

enum colour { RED, GREEN = 5, BLUE, LAST = BLUE * 2 + sizeof(short) };
typedef enum { BELOW = -1, LEVEL } sign;
static const int SIDE = LAST - 1;
const double THIRD = 1.0 / 3;
static const short PRIMES[] = {2, 3, 5, 7,};

void check_constants(enum colour shade, sign direction) {
    whole(2147483648), whole(sizeof 2147483648), whole(-0x80000000), whole(-1 < 0u), whole(-1L < 0u), whole(017);
    whole(0b101), whole(-7 / 2), whole(-7 % 2), whole(1u << 31), whole(-8 >> 1), whole(INT_MIN), whole(UINT64_MAX);
    whole('a'), whole('\377'), whole('\x41'), whole('\n'), whole('\''), whole(sizeof 'a'), whole(!5 + !0);
    whole(LAST), whole(shade - 1), whole(direction - 1), whole(SIDE), real(THIRD), whole(sizeof __func__);
    whole(sizeof PRIMES / sizeof *PRIMES), whole(PRIMES[3]), whole(2 [PRIMES]), whole(0 && 1 / 0), whole(1 ? 2 : 3u);
    real(0x1.8p3), real(.1f), real(1e-3), real(0.1L), real(DBL_MAX), real(DBL_MIN), real(DBL_EPSILON), real(FLT_MAX);
    real(DBL_TRUE_MIN), real(INFINITY), real(-HUGE_VAL), real(NAN), real(M_PI);
}

void check_effects(int n) {
    int a[6] = {1, 2, 3}, *p = a, i = 0, j, k;
    *p++ = 7, *++p += 2, a[i++] *= 3, j = k = a[i] = 300;
    whole(p - a), whole(i), whole(j + k), whole((a[4] = 2) + 1), whole(a[5]--), whole((i++, i));
    whole(n > 9 && check_tick()), whole(n < 9 && check_tick()), whole(n || i++), whole(!n || i++);
    whole(n ? i++ : j++), whole(!n ? i++ : (char)j++), n ? (void)check_tick() : (void)0;
    a[check_tick() % 2] += 5;
    for (k = n; k-- > 0; j += 2) {
        if (k == 3) continue;
        if (k == 1) break;
        j++;
    }
    while (p != a) whole(*p--);
    do { j++; } while (0);
    unsigned back = 2;
    p = a + 4, p -= back, whole(*p), whole(*(p - 1)), whole(*(int *)((void *)p + 4)), whole(p == NULL);
    for (int i = 0; i < 6; i++) whole(a[i]);
    whole(i), whole(j), whole(k), whole(counter);
    whole(({ __typeof__(n) low = n; __auto_type high = 2.5; low < high ? low : high * 2; }));
    int *q = &n;
    *q += 1, whole(n), whole(j & n);
}

typedef struct node { char tag; double value; short pair[3]; struct node *next; } node;
struct outer { char c; struct { int x; long long y; }; struct inner { float f; char g; } in[2]; long double wide; int tail[]; };
struct outer shared;
static _Alignas(32) int wide[2] = {8, 9};

void check_aggregates(void) {
    node last = {'z', 2.5, {1, 2}}, first = {.value = 1, .next = &last}, copy = first;
    copy = *copy.next;
    whole(copy.tag), real(copy.value), whole(copy.pair[1]), whole(copy.pair[2]), whole(!copy.next), whole(first.tag);
    int grid[2][3] = {{1}, {4, 5}}, flat[2][2] = {1, 2, 3};
    whole(grid[0][1] + grid[1][1] + flat[1][0] + flat[1][1]), whole(sizeof grid[0]), whole(sizeof(0, grid[0]));
    struct outer *o = &shared;
    o->y = 5, o->in[1].g = 6, (*o).wide = 7;
    whole(sizeof *o), whole(sizeof(struct inner)), whole((char *)o->tail - (char *)o);
    first = (node){.pair = {7, copy.tag}}, whole(first.pair[1] + first.tag), whole((struct inner){1, 2}.g);
    short near[2] __attribute__((aligned(16))) = {1, 2};
    whole(wide[1] + near[1] + sizeof near);
    struct node { int only; } hidden = {4};
    typedef char node;
    whole(sizeof hidden + sizeof(node) + hidden.only);
    { int node = 3; whole(node * node); }
}

void check_extents(int n, int m, double a[n][m + 1], double (*b)[n][2]) {
    m = 100, n = 2;
    typedef float row[n + 1];
    row local[n];
    n = 50;
    a[1][2] = 3, b[1][1][1] = 4, local[1][2] = 5;
    whole(sizeof *a), whole(sizeof *b), whole(sizeof local), whole(sizeof(char[n][3])), real(local[1][2]);
    whole(&a[2] - a), real(((double (*)[n - 48])a)[3][0]);
}

void check_library(double x, float y, double complex z) {
    real(sqrt(x)), real(sqrtf(y)), real(pow(x, 2)), real(fmaxf(y, x)), real(__builtin_fabs(-x));
    whole(abs(-3 * (int)x)), whole(labs(-5)), whole(__builtin_expect(x > 1, 0));
    z = z * x + 2 * I, z *= z, z /= y;
    real(creal(z)), real(cimag(z)), real(__real__ z), whole(z == x), whole(sizeof(y * I));
    real(cabs(z)), real(cabsf(z)), real(cimag(conj(z))), whole(!isnan(x)), whole(!isnan(y * NAN));
}

int main(void) {
    static double a[12], b[24];
    check_conversions(200, -7, 4000000000u, -3, 1.5f);
    check_constants(RED, LEVEL);
    check_effects(5);
    check_aggregates();
    printf("%lld %d %Lf\n", shared.y, shared.in[1].g, shared.wide);
    check_extents(3, 3, (void *)a, (void *)b);
    printf("%f %f\n", a[6], b[9]);
    check_library(2, 3, 1 + I);
}
