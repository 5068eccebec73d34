/* Objects that share a name. Every nest must reach the one that its source means, and must still be optimized. */
#include "../../traps/trap.h"
enum { N = 45 };
float weight[3] = {100, 200, 300}, in[N][N], out[N][N];
int gain = 3, bias = 7, level = 11, c[N][N];

static inline float luma(float x) {
    static const float weight[3] = {0.25f, 0.5f, 0.125f};
    return weight[0] + x * (weight[1] + x * weight[2]);
}
static inline float horner(const float *coefficients, float x) { return coefficients[0] + x * coefficients[1]; }
static inline float local_types(float x) {
    enum { N = 2 };
    typedef struct pair { float by[N]; } pair;
    {
        enum { N = 5 };
        static const pair weight = {.by = {N, sizeof(struct pair)}};
        return horner(weight.by, x);
    }
}
static inline float never_written(int at) {
    static float weight[4] = {1, 2, 4, 8};
    return weight[at & 3];
}
static inline int amplified(int x) { return x * gain + bias + level; }
static inline int by_extern(int x) {
    extern int only_later;
    return x + only_later;
}
static inline int defined_later(int x);

#define EACH for (int j = 0; j < N; j++) for (int i = 0; i < N; i++)
KERNEL void table(void) { EACH out[i][j] = luma(in[i][j]) + weight[1]; }
KERNEL void typed_table(void) { EACH out[i][j] = local_types(in[i][j]); }
KERNEL void plain_table(void) { EACH out[i][j] = never_written(c[i][j]); }
KERNEL void table_in_the_nest(void) {
    EACH {
        static const float weight[2] = {3, 5};
        out[i][j] = in[i][j] * weight[0] + weight[1];
    }
}
KERNEL void hidden(int level) {
    enum { gain = 5 };
    static _Thread_local int bias = 1;
    bias++;
    EACH c[i][j] = amplified(c[i][j] & 255) + gain + level;
}
KERNEL void hidden_by_a_type(void) {
    typedef int gain;
    static int bias = 2;
    EACH c[i][j] = amplified((gain)c[i][j] & 255) + bias;
}
KERNEL void later(int only_later, int late) { EACH c[i][j] = by_extern(defined_later(c[i][j] & 255)) + only_later - late; }

int only_later = 13;
static int late = 17;
static inline int defined_later(int x) {
    static const int weight[2] = {19, 23};
    return x * late + weight[1];
}

int main(void) {
    for (int at = 0; at < N * N; at++) c[at / N][at % N] = next_random() & 1023, in[at / N][at % N] = at % 19;
    table(), show("table", out, sizeof out);
    typed_table(), show("typed_table", out, sizeof out);
    plain_table(), show("plain_table", out, sizeof out);
    table_in_the_nest(), show("table_in_the_nest", out, sizeof out);
    hidden(29), show("hidden", c, sizeof c);
    hidden_by_a_type(), show("hidden_by_a_type", c, sizeof c);
    later(31, 37), show("later", c, sizeof c);
}
