/* Fields of an array of structs. */
#include "form.h"

struct body { double x, y, mass, pull; };
KERNEL void kernel(int n, struct body *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double dx = b[j].x - b[i].x, dy = b[j].y - b[i].y;
            b[i].pull += b[j].mass / (dx * dx + dy * dy + 0.01);
        }
}

int main(void) {
    double *bodies = doubles(4 * N);
    kernel(N, (struct body *)bodies);
    SHOW(bodies, 4 * N);
}
