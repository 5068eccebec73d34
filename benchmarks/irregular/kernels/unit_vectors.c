/* Scales vectors of three floats to a length of one, unless they are zero. */
#include <math.h>

void kernel(int n, float *v) {
    for (int i = 0; i < n; i++, v += 3) {
        float length = sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
        if (length > 0) v[0] /= length, v[1] /= length, v[2] /= length;
    }
}
