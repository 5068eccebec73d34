/* The first sphere that a ray from the origin along z hits. */
#include <math.h>

struct sphere {
    float x, y, z, radius;
};

void kernel(int n, int *hit, const struct sphere *s) {
    float nearest = 1e30f;
    int found = -1;
    for (int i = 0; i < n; i++) {
        float inside = s[i].radius * s[i].radius - s[i].x * s[i].x - s[i].y * s[i].y;
        if (inside < 0) continue;
        float distance = s[i].z - sqrtf(inside);
        if (distance > 0 && distance < nearest) nearest = distance, found = i;
    }
    *hit = found;
}
