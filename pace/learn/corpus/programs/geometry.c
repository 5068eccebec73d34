/* Transforms and draws polygons, finds a hull, and traces rays to spheres. */
#include "inputs.h"

typedef struct { float x, y, z; } Point;
typedef struct { int corners; Point corner[8]; } Polygon;
typedef struct { Point centre; float radius; } Sphere;
typedef struct { int sphere_count, light_count, bounces; Sphere spheres[32]; Point lights[4]; } Scene;

static float dot(Point a, Point b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Point along(Point a, float t, Point b) { return (Point){a.x + t * b.x, a.y + t * b.y, a.z + t * b.z}; }
static Point unit(Point a) { return along((Point){0, 0, 0}, 1 / sqrtf(dot(a, a)), a); }
static Point anywhere(float side) { return (Point){side * (float)uniform(), side * (float)uniform(), side * (float)uniform()}; }
static float turn(Point a, Point b, Point c) { return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x); }

static void invent(Polygon *p, float side) {
    Point centre = anywhere(side - 24);
    p->corners = 3 + (int)draw(4);
    for (int k = 0; k < p->corners; k++) {
        float angle = 6.2832f * (float)k / (float)p->corners;
        p->corner[k] = (Point){centre.x + 12 + 9 * cosf(angle), centre.y + 12 + 9 * sinf(angle), centre.z};
    }
}

static int is_inside(const Polygon *p, Point at) {
    for (int i = 0, j = p->corners - 1; i < p->corners; j = i++)
        if (turn(p->corner[j], p->corner[i], at) < 0) return 0;
    return 1;
}

static void rasterize(const Polygon *polygons, size_t count, float *depth, int side) {
    for (int i = 0; i < side * side; i++) depth[i] = 1e9f;
    for (size_t n = 0; n < count; n++) {
        const Polygon *p = &polygons[n];
        int left = side, right = 0, top = side, bottom = 0;
        for (int k = 0; k < p->corners; k++) {
            int x = (int)p->corner[k].x, y = (int)p->corner[k].y;
            left = x < left ? x : left, right = x > right ? x : right, top = y < top ? y : top, bottom = y > bottom ? y : bottom;
        }
        for (int y = top; y <= bottom; y++)
            for (int x = left; x <= right; x++)
                if (p->corner[0].z < depth[y * side + x] && is_inside(p, (Point){(float)x, (float)y, 0})) depth[y * side + x] = p->corner[0].z;
    }
}

static void line(float *canvas, int side, Point from, Point to) {
    int steps = (int)fmaxf(fabsf(to.x - from.x), fabsf(to.y - from.y)) + 1;
    for (int s = 0; s <= steps; s++) {
        Point at = along(from, (float)s / (float)steps, along(to, -1, from));
        canvas[(int)at.y * side + (int)at.x] = 0;
    }
}

static int by_x(const void *a, const void *b) { return (((const Point *)a)->x > ((const Point *)b)->x) - (((const Point *)a)->x < ((const Point *)b)->x); }

static int lower_hull(Point *points, int count) {
    int kept = 0;
    qsort(points, (size_t)count, sizeof *points, by_x);
    for (int i = 0; i < count; i++) {
        while (kept >= 2 && turn(points[kept - 2], points[kept - 1], points[i]) <= 0) kept--;
        points[kept++] = points[i];
    }
    return kept;
}

static const Sphere *hit(const Scene *scene, Point from, Point ray, float *nearest) {
    const Sphere *found = NULL;
    *nearest = 1e9f;
    for (int i = 0; i < scene->sphere_count; i++) {
        Point gap = along(scene->spheres[i].centre, -1, from);
        float middle = dot(gap, ray), inside = scene->spheres[i].radius * scene->spheres[i].radius - dot(gap, gap) + middle * middle;
        if (inside > 0 && middle - sqrtf(inside) > 1e-3f && middle - sqrtf(inside) < *nearest) *nearest = middle - sqrtf(inside), found = &scene->spheres[i];
    }
    return found;
}

static float trace(const Scene *scene, Point from, Point ray) {
    float light = 0, far;
    for (int bounce = 0; bounce < scene->bounces; bounce++) {
        const Sphere *sphere = hit(scene, from, ray, &far);
        if (!sphere) break;
        Point normal = unit(along(from = along(from, far, ray), -1, sphere->centre));
        for (int l = 0; l < scene->light_count; l++) light += fmaxf(dot(normal, unit(along(scene->lights[l], -1, from))), 0);
        ray = along(ray, -2 * dot(ray, normal), normal);
    }
    return light;
}

static float render(const Scene *scene, int width, int height, int samples) {
    float total = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int s = 0; s < samples; s++)
                total += trace(scene, (Point){0, 0, -9}, unit(along((Point){(float)x, (float)y, (float)width}, 1, anywhere(1))));
    return total;
}

int main(int argc, char **argv) {
    int count = argument(argc, argv, 1, 1500), side = argument(argc, argv, 2, 400);
    Polygon *polygons = allocate((size_t)count, sizeof *polygons);
    Point *points = allocate((size_t)count, sizeof *points);
    float *canvas = allocate((size_t)(side * side), sizeof *canvas);
    Scene scene = {12, 2, 4, {{{0, 0, 0}, 0}}, {{20, 0, -9}, {0, 30, 0}}};
    for (int i = 0; i < count; i++) invent(&polygons[i], (float)side), points[i] = polygons[i].corner[0];
    rasterize(polygons, (size_t)count, canvas, side);
    for (int i = lower_hull(points, count) - 1; i > 0; i--) line(canvas, side, points[i], points[i - 1]);
    for (int i = 0; i < scene.sphere_count; i++) scene.spheres[i] = (Sphere){anywhere(10), 1.5f};
    printf("%g %g\n", canvas[side * side / 2 + 99], render(&scene, side / 3, side / 4, argument(argc, argv, 3, 2)));
    return 0;
}
