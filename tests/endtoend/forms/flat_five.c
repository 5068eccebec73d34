/* A flat subscript of five dimensions. */
#include "form.h"

KERNEL void kernel(int nb, int nc, int nd, int nh, int nw, float *t, const float *bias) {
    for (int b = 0; b < nb; b++)
        for (int d = 0; d < nd; d++)
            for (int h = 0; h < nh; h++)
                for (int w = 0; w < nw; w++)
                    for (int c = 0; c < nc; c++) t[(((b * nc + c) * nd + d) * nh + h) * nw + w] += bias[c];
}

int main(void) {
    float *t = floats(2 * 5 * 3 * 7 * P);
    kernel(2, 5, 3, 7, P, t, floats(5));
    SHOW(t, 2 * 5 * 3 * 7 * P);
}
