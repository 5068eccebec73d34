/* A layer of a neural network. Under fast math, gcc calls a vector form of tanh. */
#include <math.h>
void kernel(int b, int o, double *out, const double *in, const double *weights) {
    for (int s = 0; s < b; s++) {
        for (int j = 0; j < o; j++) out[s * o + j] = 0;
        for (int k = 0; k < 12; k++)
            for (int j = 0; j < o; j++) out[s * o + j] += in[s * 12 + k] * weights[k * o + j];
        for (int j = 0; j < o; j++) out[s * o + j] = tanh(out[s * o + j]);
    }
}
