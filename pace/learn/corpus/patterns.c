/* Kernels of known patterns, as many of each, from which `pace learn --signatures` learns.

   usage: patterns ELEMENTS WORK [THREADS...]

   Each kernel runs over arrays of ELEMENTS, a power of two, until it has done WORK iterations. With THREADS, it is
   timed in teams of each size, and a line gives its name and the least seconds of a call for each. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_KERNELS = 256, MOST_TEAMS = 32, ROUNDS = 5, MARGIN = 4096 };

#define ARRAYS \
    double *restrict a, double *restrict b, double *restrict c, double *restrict d, float *restrict x, \
        float *restrict y, int *restrict k, int *restrict m, const int *restrict p

static struct {
    const char *title;
    double (*run)(long, long, int, ARRAYS);
} kernels[MOST_KERNELS];
static int kernel_count;

#ifdef _OPENMP
#define SHARED _Pragma("omp parallel for num_threads(threads) reduction(+ : s, t)")
#else
#define SHARED
#endif

/* A name starts with its pattern. `w` is the length of a row, `p` is a permutation, and `s` and `t` are sums. */
#define KERNEL(name, ...) \
    __attribute__((noinline)) static double name(long n, long w, int threads, ARRAYS) \
    { \
        double s = 0; \
        long t = 0; \
        (void)w, (void)threads, (void)a, (void)b, (void)c, (void)d, (void)x, (void)y, (void)k, (void)m, (void)p; \
        SHARED __VA_ARGS__; \
        return s + (double)t; \
    } \
    __attribute__((constructor)) static void add_##name(void) \
    { \
        kernels[kernel_count].title = #name; \
        kernels[kernel_count++].run = name; \
    }
#define EACH for (long i = 0; i < n; i++)
#define EVERY(step) for (long i = 0; i < n; i += step)
#define ROWS for (long r = 0; r < n; r += w) for (long i = r; i < r + w; i++)
#define COLUMNS for (long j = 0; j < w; j++) for (long i = j, o = j * (n / w); i < n && ++o; i += w)
#define TIMES(count) for (int q = 0; q < count; q++)

KERNEL(streaming_copy, EACH a[i] = -b[i])
KERNEL(streaming_scale, EACH a[i] = 0.5 * b[i])
KERNEL(streaming_add, EACH a[i] = b[i] + c[i])
KERNEL(streaming_triad, EACH a[i] = b[i] + 0.3 * c[i])
KERNEL(streaming_axpy, EACH a[i] += 0.01 * b[i])
KERNEL(streaming_update, EACH a[i] = 0.5 * a[i] + 1)
KERNEL(streaming_four, EACH a[i] = b[i] * c[i] + d[i])
KERNEL(streaming_floats, EACH x[i] = 0.5f * x[i] + y[i])
KERNEL(streaming_convert, EACH x[i] = (float)b[i])
KERNEL(streaming_integers, EACH k[i] = m[i] + 7)
KERNEL(streaming_pair, EACH { a[i] = b[i] + c[i]; d[i] = b[i] - c[i]; })
KERNEL(streaming_rows, ROWS a[i] = 0.9 * b[i] + 0.1 * a[i])
KERNEL(streaming_blend, EACH a[i] = 0.25 * b[i] + 0.75 * d[i])
KERNEL(streaming_mask, EACH k[i] = (k[i] ^ m[i]) & 255)
KERNEL(streaming_widen, EACH a[i] = y[i] * c[i])
KERNEL(streaming_shift, EACH d[i] = c[i] - 0.001)
KERNEL(streaming_step, EACH { a[i] += 0.001 * d[i]; x[i] = 0.5f * y[i]; })

KERNEL(stencil_three, EACH a[i] = (b[i - 1] + b[i] + b[i + 1]) * 0.33)
KERNEL(stencil_five, EACH a[i] = (b[i - 2] + b[i - 1] + b[i] + b[i + 1] + b[i + 2]) * 0.2)
KERNEL(stencil_cross, ROWS a[i] = (b[i - w] + b[i - 1] + b[i + 1] + b[i + w]) * 0.25)
KERNEL(stencil_heat, ROWS a[i] = b[i] + 0.1 * (b[i - w] + b[i - 1] - 4 * b[i] + b[i + 1] + b[i + w]))
KERNEL(stencil_box, ROWS a[i] = b[i - w - 1] + b[i - w] + b[i - w + 1] + b[i - 1] + b[i] + b[i + 1] + b[i + w - 1] +
                                b[i + w] + b[i + w + 1])
KERNEL(stencil_cube, EACH a[i] = b[i - 8 * w] + b[i - w] + b[i - 1] - 6 * b[i] + b[i + 1] + b[i + w] + b[i + 8 * w])
KERNEL(stencil_wave, ROWS a[i] = b[i] - 0.5 * a[i] + 0.1 * (b[i - w] + b[i - 1] + b[i + 1] + b[i + w]))
KERNEL(stencil_floats, ROWS x[i] = (y[i - w] + y[i - 1] + y[i] + y[i + 1] + y[i + w]) * 0.2f)
KERNEL(stencil_poisson, ROWS a[i] = (b[i - w] + b[i - 1] + b[i + 1] + b[i + w] - c[i]) * 0.25)
KERNEL(stencil_edges,
       ROWS k[i] = m[i - w - 1] + 2 * m[i - w] + m[i - w + 1] - m[i + w - 1] - 2 * m[i + w] - m[i + w + 1])
KERNEL(stencil_filter, EACH x[i] = 0.1f * (y[i - 3] + y[i + 3]) + 0.2f * (y[i - 2] + y[i + 2]) + y[i - 1] + y[i + 1])
KERNEL(stencil_star, ROWS a[i] = b[i - 2 * w] + b[i - w] + b[i - 2] + b[i - 1] + b[i + 1] + b[i + 2] + b[i + w] +
                                 b[i + 2 * w])
KERNEL(stencil_smooth, EACH k[i] = (m[i - 2] + 4 * m[i - 1] + 6 * m[i] + 4 * m[i + 1] + m[i + 2]) >> 4)
KERNEL(stencil_diffuse, ROWS a[i] = c[i] * (b[i - 1] + b[i + 1]) + d[i] * (b[i - w] + b[i + w]) - b[i])
KERNEL(stencil_corners, ROWS x[i] = y[i] - 0.25f * (y[i - w - 1] + y[i - w + 1] + y[i + w - 1] + y[i + w + 1]))
KERNEL(stencil_upwind, ROWS a[i] = b[i] - 0.2 * (b[i] - b[i - 1]) - 0.1 * (b[i] - b[i - w]) + 0.1 * b[i + w])
KERNEL(stencil_curl, ROWS a[i] = b[i + w] - b[i - w] - c[i + 1] + c[i - 1])

KERNEL(reduction_sum, EACH s += b[i])
KERNEL(reduction_dot, EACH s += b[i] * c[i])
KERNEL(reduction_norm, EACH s += b[i] * b[i])
KERNEL(reduction_distance, EACH s += (b[i] - c[i]) * (b[i] - c[i]))
KERNEL(reduction_weighted, EACH s += b[i] * c[i] * d[i])
KERNEL(reduction_absolute, EACH s += __builtin_fabs(b[i]))
KERNEL(reduction_integers, EACH t += m[i])
KERNEL(reduction_floats, EACH s += x[i] * y[i])
KERNEL(reduction_count, EACH t += m[i] > 100)
KERNEL(reduction_two, EACH { s += b[i]; t += m[i]; })
KERNEL(reduction_rows, EVERY(w) { double u = 0; TIMES(w) u += b[i + q]; a[i / w] = u; })
KERNEL(reduction_vector, EVERY(w) { double u = 0; TIMES(w) u += b[i + q] * c[q]; a[i / w] = u; })
KERNEL(reduction_variance, EACH s += (c[i] - 0.5) * (c[i] - 0.5))
KERNEL(reduction_matches, EACH t += k[i] == m[i])
KERNEL(reduction_residual, EACH s += __builtin_fabs(a[i] - d[i]))
KERNEL(reduction_products, EACH t += (long)m[i] * p[i])
KERNEL(reduction_mean, EACH s += y[i])

KERNEL(strided_copy, EVERY(8) a[i] = b[i])
KERNEL(strided_add, EVERY(4) a[i] = b[i] + c[i])
KERNEL(strided_sum, EVERY(8) s += b[i])
KERNEL(strided_dot, EVERY(4) s += b[i] * c[i])
KERNEL(strided_update, EVERY(6) a[i] = 0.5 * a[i] + 1)
KERNEL(strided_floats, EVERY(12) x[i] = 2 * y[i])
KERNEL(strided_field, EVERY(16) a[i] += 0.01 * b[i])
KERNEL(strided_transpose, COLUMNS a[o] = b[i])
KERNEL(strided_spread, COLUMNS a[i] = b[o])
KERNEL(strided_columns, COLUMNS s += b[i])
KERNEL(strided_scale, COLUMNS a[i] = 0.5 * b[i])
KERNEL(strided_vector, COLUMNS s += b[i] * c[o - j * (n / w)])
KERNEL(strided_sample, EVERY(5) a[i / 5] = c[i])
KERNEL(strided_integers, EVERY(16) t += m[i])
KERNEL(strided_down, COLUMNS x[i] = 0.5f * x[i] + y[i])
KERNEL(strided_swap, EVERY(7) { double u = a[i]; a[i] = d[i], d[i] = u; })
KERNEL(strided_norm, COLUMNS s += c[i] * c[i])

KERNEL(gather_copy, EACH a[i] = b[p[i]])
KERNEL(gather_sum, EACH s += b[p[i]])
KERNEL(gather_dot, EACH s += c[i] * b[p[i]])
KERNEL(gather_axpy, EACH a[i] += 0.01 * b[p[i]])
KERNEL(gather_two, EACH a[i] = b[p[i]] + c[p[i]])
KERNEL(gather_twice, EACH s += b[p[p[i]]])
KERNEL(gather_floats, EACH x[i] = 2 * y[p[i]])
KERNEL(gather_sparse, EVERY(8) { double u = 0; TIMES(8 + (w < 0)) u += c[i + q] * b[p[i + q]]; a[i / 8] = u; })
KERNEL(gather_scatter, EACH a[p[i]] = b[i])
KERNEL(gather_deposit, EACH a[p[i]] += 0.01 * b[i])
KERNEL(gather_tally, EACH k[p[i]] ^= 1)
KERNEL(gather_place, EACH k[p[i]] = m[i])
KERNEL(gather_lookup, EACH k[i] = m[p[i]] + 1)
KERNEL(gather_edges, EACH s += b[p[i]] * b[p[n - 1 - i]])
KERNEL(gather_permute, EACH x[p[i]] = (float)(b[i] + c[i]))
KERNEL(gather_weights, EACH a[i] = c[i] * b[p[i]])
KERNEL(gather_total, EACH t += m[p[i]])

KERNEL(compute_horner, EACH { double u = b[i], v = 1; TIMES(8) v = v * u + 0.3; a[i] = v; })
KERNEL(compute_newton, EACH { double u = b[i], v = 1; TIMES(4) v = 0.5 * (v + u / v); a[i] = v; })
KERNEL(compute_logistic, EACH { double u = b[i]; TIMES(6) u = 3.5 * u * (1 - u); a[i] = u; })
KERNEL(compute_hash,
       EACH { unsigned u = (unsigned)m[i]; TIMES(4) u = (u ^ u >> 15) * 2654435761u; k[i] = (int)(u >> 9); })
KERNEL(compute_random, EACH { unsigned long u = (unsigned long)i; TIMES(3) u ^= u << 13, u ^= u >> 7; t += u & 7; })
KERNEL(compute_integral, EACH { double u = ((double)i + 0.5) / (double)n; s += 4 / (1 + u * u); })
KERNEL(compute_series, EACH { double u = 1, v = 1; TIMES(6) u *= b[i] / (q + 1), v += u; s += v; })
KERNEL(compute_orbit, EACH { double u = b[i], v = c[i]; TIMES(5) v -= 0.1 * u, u += 0.1 * v; a[i] = u * v; })
KERNEL(compute_floats, EACH { float u = y[i], v = 0; TIMES(8) v = (v + 0.7f) * u; x[i] = v; })
KERNEL(compute_complex,
       EACH { double u = 0, v = 0, z; TIMES(4) z = u * u - v * v + b[i], v = u * v + 0.1, u = z; s += u; })
KERNEL(compute_potential,
       EACH { double u = 1 / (b[i] * b[i] + 1), v = u * u * u; s += 4 * v * (v - 1) + u * (2 * v - 1); })
KERNEL(compute_chebyshev, EACH { double u = 1, v = b[i], z; TIMES(7) z = 2 * b[i] * v - u, u = v, v = z; a[i] = v; })
KERNEL(compute_checksum, EACH { unsigned u = (unsigned)m[i]; TIMES(8) u = u >> 1 ^ (-(u & 1) & 0xedb88320); t += u; })
KERNEL(compute_power, EACH { double u = c[i], v = 1; TIMES(5) v *= 1 + u, u *= 0.5 * u + 0.2; d[i] = v / 32; })
KERNEL(compute_fraction, EACH { float u = 1; TIMES(5) u = 1 + y[i] / u; s += u; })
KERNEL(compute_cosine, EVERY(8) s += __builtin_cos(20 * b[i / 8]))
KERNEL(compute_logarithm, EVERY(8) a[i / 8] = __builtin_log(1 + __builtin_exp(b[i / 8])))

/* The empty statement of assembly keeps the compiler from replacing a branch with a conditional move. */
#define IF(condition) if ((condition) && ({ __asm__ volatile(""); 1; }))
KERNEL(branching_filter, EACH IF(b[i] > 0.5) a[i] = b[i])
KERNEL(branching_sum, EACH IF(b[i] > 0.4) s += c[i])
KERNEL(branching_count, EACH IF(m[i] & 16) t++)
KERNEL(branching_select, EACH { IF(b[i] < c[i]) a[i] = b[i]; else a[i] = 2 * c[i]; })
KERNEL(branching_clamp, EACH { IF(y[i] < 0.3f) x[i] = 0; else IF(y[i] > 0.7f) x[i] = 1; else x[i] = y[i]; })
KERNEL(branching_nested, EACH IF(b[i] > 0.3) IF(c[i] > 0.5) s += b[i] * c[i])
KERNEL(branching_parity, EACH { IF(m[i] & 1) k[i] = 3 * m[i] + 1; else k[i] = m[i] / 2; })
KERNEL(branching_loop, EACH TIMES((m[i] & 3)) IF(1) t += q)
KERNEL(branching_bits, EACH for (int u = m[i] & 15; u; u &= u - 1) IF(1) t++)
KERNEL(branching_peaks, EACH IF(b[i] > b[i - 1]) IF(b[i] > b[i + 1]) t++)
KERNEL(branching_range, EACH IF(m[i] > 60) IF(m[i] < 200) k[i] = 1)
KERNEL(branching_search, EACH { int u = 0; TIMES(3) IF(m[i] >= u + (128 >> q)) u += 128 >> q; t += u; })
KERNEL(branching_merge, EACH { IF(m[i] < m[n - 1 - i]) k[i] = m[i]; else t++; })
KERNEL(branching_circle, EACH IF(b[i] * b[i] + c[i] * c[i] < 0.8) t++)
KERNEL(branching_halve, EACH for (double u = b[i]; u < 0.5; u *= 2) IF(1) t++)
KERNEL(branching_sign, EACH { IF(y[i] > 0.5f) s += y[i]; else t--; })
KERNEL(branching_order, EACH IF(m[i] > m[i + 1]) k[i] = m[i + 1])

static unsigned mixed(unsigned value)
{
    value *= 2654435761u;
    value = (value ^ value >> 15) * 2246822519u;
    return value ^ value >> 13;
}

/* An array has room for a stencil to reach beyond its ends. Arrays start in different sets of the caches. */
static void *array(long n, size_t size)
{
    static size_t count;
    char *memory = calloc((size_t)(2 * n + 2 * MARGIN), size);
    if (!memory)
        exit(1);
    return memory + (size_t)(n / 2) * size + 320 * ++count;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int count, char **words)
{
    if (count < 3 || count > 3 + MOST_TEAMS)
        return 2;
    long n = atol(words[1]), calls = (atol(words[2]) + n - 1) / n, w = 1;
    while (4 * w * w <= n)
        w *= 2;
    double *a = array(n, 8), *b = array(n, 8), *c = array(n, 8), *d = array(n, 8);
    float *x = array(n, 4), *y = array(n, 4);
    int *k = array(n, 4), *m = array(n, 4), *p = array(n, 4), teams = count - 3;
    for (long i = 0; i < n; i++) {
        unsigned random = mixed((unsigned)i), other = mixed(random) % (unsigned)(i + 1);
        a[i] = b[i] = x[i] = y[i] = (float)(1 + (random & 1023)) / 1025;
        c[i] = d[i] = (1 + (random >> 10 & 1023)) / 1025.0;
        k[i] = m[i] = random >> 20 & 255;
        p[i] = p[other];
        p[other] = (int)i;
    }
    for (int at = 0; at < kernel_count; at++) {
        double least[MOST_TEAMS];
        for (int round = 0; round < (teams ? ROUNDS : 1); round++)
            for (int team = 0; team < (teams ? teams : 1); team++) {
                int threads = teams ? atoi(words[3 + team]) : 1;
                double start = seconds();
                for (long call = 0; call < calls; call++)
                    kernels[at].run(n, w, threads, a, b, c, d, x, y, k, m, p);
                double each = (seconds() - start) / (double)calls;
                least[team] = round && least[team] < each ? least[team] : each;
            }
        printf("%s", kernels[at].title);
        for (int team = 0; team < teams; team++)
            printf(" %g", least[team]);
        printf("\n");
    }
    return 0;
}
