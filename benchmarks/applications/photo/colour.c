#include <math.h>

#include "photo.h"

static unsigned char to_byte(float value) { return value < 0 ? 0 : value > 1 ? 255 : (unsigned char)(255 * sqrtf(value)); }

void grade(struct image *image, float vibrance, float vignette) {
    int w = image->width, h = image->height;
    for (int y = 0; y < h; y++) {
        struct pixel *p = image->pixels + y * w;
        for (int x = 0; x < w; x++) {
            float r = p[x].r * p[x].r / 65025.0f, g = p[x].g * p[x].g / 65025.0f, b = p[x].b * p[x].b / 65025.0f;
            float most = r > g ? r : g, least = r < g ? r : g, grey = 0.3f * r + 0.6f * g + 0.1f * b;
            if (b > most) most = b;
            if (b < least) least = b;
            float boost = 1 + vibrance * (most > 0 ? least / most : 1);
            float dx = 2.0f * x / w - 1, dy = 2.0f * y / h - 1, light = 1 / (1 + vignette * (dx * dx + dy * dy));
            p[x].r = to_byte(light * (grey + boost * (r - grey)));
            p[x].g = to_byte(light * (grey + boost * (g - grey)));
            p[x].b = to_byte(light * (grey + boost * (b - grey)));
        }
    }
}
