/* The softened pull of all bodies on each. */
#include <math.h>
struct body { double x, y, z, mass; };
struct vector { double x, y, z; };

void kernel(int n, struct vector *pull, const struct body *b) {
    for (int i = 0; i < n; i++) {
        double ax = 0, ay = 0, az = 0;
        for (int j = 0; j < n; j++) {
            double dx = b[j].x - b[i].x, dy = b[j].y - b[i].y, dz = b[j].z - b[i].z;
            double r2 = dx * dx + dy * dy + dz * dz + 0.01;
            double strength = b[j].mass / (r2 * sqrt(r2));
            ax += strength * dx;
            ay += strength * dy;
            az += strength * dz;
        }
        pull[i].x = ax;
        pull[i].y = ay;
        pull[i].z = az;
    }
}
