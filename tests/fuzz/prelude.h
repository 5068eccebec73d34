/* What generated programs share with the harness. It needs no system header, which keeps compiles short. */
enum { MAX_ARRAYS = 64 };
struct call {
    int size[4], flag, rows, stride[MAX_ARRAYS];
    void *data[MAX_ARRAYS];
};
struct program {
    long seed;
    void (*enter)(const struct call *);
    int calls;
    const int *numbers;
};
extern const struct program programs[];
extern unsigned short pick[600];
void keep_real(double value);
void keep_integer(long value);
void copy_bytes(void *to, const void *from, unsigned long count);
void *point_at(const struct call *call, void *rows, long count, long row_bytes);

double fabs(double), sqrt(double), floor(double), tanh(double), fmin(double, double), fmax(double, double);
float fabsf(float), sqrtf(float), floorf(float), tanhf(float), fminf(float, float), fmaxf(float, float);
double ceil(double), round(double), trunc(double), rint(double);
float ceilf(float), roundf(float), truncf(float), rintf(float);
void abort(void), *memset(void *, int, __SIZE_TYPE__), *memcpy(void *, const void *, __SIZE_TYPE__);
double sin(double), cos(double), atan(double), cbrt(double), erf(double), asinh(double);
float sinf(float), cosf(float), atanf(float), cbrtf(float), erff(float), asinhf(float);

static inline int offset(int row, int column) { return row + column; }
static inline double square(double x) { return x * x; }
static inline float squaref(float x) { return x * x; }
static inline float clipf(float x) { return x < -0.5f ? -0.5f : x > 0.5f ? 0.5f : x; }
static inline double clip(double x) {
    if (x < -0.5) return -0.5;
    if (x > 0.5) x = 0.5;
    return x;
}
