/* One step for particles in an array of structs. A few of them hit a wall. */
#include <math.h>

struct particle {
    float x, y, vx, vy;
};

void kernel(int n, float dt, struct particle *p) {
    for (int i = 0; i < n; i++) {
        float speed = sqrtf(p[i].vx * p[i].vx + p[i].vy * p[i].vy), drag = 1 / (1 + 0.1f * dt * speed);
        p[i].vx *= drag;
        p[i].vy = p[i].vy * drag - 9.81f * dt;
        p[i].x += dt * p[i].vx;
        p[i].y += dt * p[i].vy;
        if (p[i].y < 0) {
            p[i].y = -p[i].y;
            p[i].vy = -0.8f * p[i].vy;
        }
    }
}
