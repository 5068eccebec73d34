#include <math.h>
#include <stdlib.h>

#include "photo.h"

static unsigned char blended(int a, int b, int c, int d, float s, float t) {
    float top = a + s * (b - a), bottom = c + s * (d - c);
    return (unsigned char)(top + t * (bottom - top) + 0.5f);
}

void rotate(const struct image *in, struct image *out, float cosine, float sine) {
    int w = in->width, h = in->height;
    const struct pixel *from = in->pixels;
    struct pixel *to = out->pixels;
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            float u = cosine * (x - w / 2) - sine * (y - h / 2) + w / 2;
            float v = sine * (x - w / 2) + cosine * (y - h / 2) + h / 2;
            u = u < 0 ? 0 : u > w - 2 ? w - 2 : u;
            v = v < 0 ? 0 : v > h - 2 ? h - 2 : v;
            const struct pixel *p = from + (int)v * w + (int)u, *q = p + w;
            float s = u - floorf(u), t = v - floorf(v);
            to[y * w + x].r = blended(p[0].r, p[1].r, q[0].r, q[1].r, s, t);
            to[y * w + x].g = blended(p[0].g, p[1].g, q[0].g, q[1].g, s, t);
            to[y * w + x].b = blended(p[0].b, p[1].b, q[0].b, q[1].b, s, t);
        }
}

/* Each sample becomes the mean of those around it that are like it. */
void remove_specks(const struct image *in, struct image *out, int threshold) {
    int row = 3 * in->width, height = in->height;
    const unsigned char *from = &in->pixels->r;
    unsigned char *to = &out->pixels->r;
    for (int y = 1; y < height - 1; y++)
        for (int x = 3; x < row - 3; x++) {
            int centre = from[y * row + x], sum = 0, count = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -3; dx <= 3; dx += 3) {
                    int other = from[(y + dy) * row + x + dx];
                    if (abs(other - centre) < threshold) sum += other, count++;
                }
            to[y * row + x] = (unsigned char)((float)sum / count + 0.5f);
        }
}
