/* Adjusts, blurs, shrinks, quantizes and fills a picture with channels. */
#include "inputs.h"

typedef struct { int width, height, channels, stride; uint8_t *data; } Picture;
typedef struct { int colours; uint8_t entry[256][4]; } Palette;

static Picture blank(int width, int height, int channels) {
    return (Picture){width, height, channels, width * channels, allocate((size_t)(width * height), (size_t)channels)};
}

static void paint(Picture *p) {
    for (int y = 0; y < p->height; y++) {
        uint8_t *pixel = p->data + y * p->stride;
        for (int x = 0; x < p->width; x++)
            for (int c = 0; c < p->channels; c++) *pixel++ = (uint8_t)((x / 3 + c * y / 2 + (int)draw(6)) & 255);
    }
}

static void correct_gamma(uint8_t *data, size_t bytes, int levels, double gamma) {
    uint8_t table[256] = {0};
    for (int v = 0; v < levels; v++) table[v] = (uint8_t)(255 * pow(v / (levels - 1.0), gamma));
    for (uint8_t *end = data + bytes; data != end; data++) *data = table[*data];
}

static void blur_rows(const Picture *in, Picture *out, int radius) {
    int channels = in->channels;
    for (int y = 0; y < in->height; y++)
        for (int x = radius; x < in->width - radius; x++)
            for (int c = 0; c < channels; c++) {
                int sum = 0;
                for (int k = -radius; k <= radius; k++) sum += in->data[y * in->stride + (x + k) * channels + c];
                out->data[y * out->stride + x * channels + c] = (uint8_t)(sum / (2 * radius + 1));
            }
}

static void shrink(const Picture *in, Picture *out, int factor) {
    for (int c = 0; c < out->channels; c++)
        for (int y = 0; y < out->height; y++)
            for (int x = 0; x < out->width; x++) {
                float sum = 0;
                for (int v = y * factor; v < (y + 1) * factor; v++)
                    for (int u = x * factor; u < (x + 1) * factor; u++) sum += in->data[v * in->stride + u * in->channels + c];
                out->data[y * out->stride + x * out->channels + c] = (uint8_t)(sum / (float)(factor * factor));
            }
}

static int nearest(const Palette *palette, const uint8_t *pixel, int channels) {
    int best = 0, least = 1 << 30;
    for (int i = 0; i < palette->colours; i++) {
        int error = 0;
        for (int c = 0; c < channels; c++) error += abs(pixel[c] - palette->entry[i][c]);
        if (error < least) least = error, best = i;
    }
    return best;
}

static void quantize(const Picture *in, const Palette *palette, uint8_t *out) {
    int pixels = in->width * in->height;
    for (int i = 0; i < pixels; i++) out[i] = (uint8_t)nearest(palette, in->data + i * in->channels, in->channels);
}

static void mirror(Picture *p) {
    for (int top = 0, bottom = p->height - 1; top < bottom; top++, bottom--) {
        uint8_t *a = p->data + top * p->stride, *b = p->data + bottom * p->stride;
        for (int left = p->stride; left > 0; left--, a++, b++) {
            uint8_t held = *a;
            *a = *b;
            *b = held;
        }
    }
}

static int fill(uint8_t *map, int width, int height, int seed) {
    int *stack = allocate((size_t)(2 * width * height), sizeof *stack), top = 0, area = 0, colour = map[seed];
    stack[top++] = seed;
    while (top) {
        int at = stack[--top], row = at / width * width;
        while (at > row && map[at - 1] == colour) at--;
        for (; at < row + width && map[at] == colour; at++, area++) {
            map[at] = 255;
            if (row > 0 && map[at - width] == colour) stack[top++] = at - width;
            if (row < (height - 1) * width && map[at + width] == colour) stack[top++] = at + width;
        }
    }
    free(stack);
    return area;
}

static int busy_blocks(const uint8_t *map, int width, int height, int block) {
    int busy = 0;
    for (int top = 0; top + block <= height; top += block)
        for (int left = 0; left + block <= width; left += block) {
            int differing = 0;
            for (int y = top; y < top + block; y++)
                for (int x = left; x < left + block; x++) differing += map[y * width + x] != map[top * width + left];
            busy += differing > block;
        }
    return busy;
}

int main(int argc, char **argv) {
    int width = argument(argc, argv, 1, 480), height = width * 3 / 4, factor = argument(argc, argv, 2, 3);
    Picture picture = blank(width, height, 3), blurred = blank(width, height, 3), small = blank(width / factor, height / factor, 3);
    Palette palette = {argument(argc, argv, 3, 16), {{0}}};
    uint8_t *map = allocate((size_t)small.width, (size_t)small.height);
    paint(&picture);
    correct_gamma(picture.data, (size_t)(height * picture.stride), argument(argc, argv, 4, 256), 0.8);
    blur_rows(&picture, &blurred, argument(argc, argv, 5, 2));
    mirror(&blurred);
    shrink(&blurred, &small, factor);
    for (int i = 0; i < palette.colours; i++) memcpy(palette.entry[i], small.data + 3 * draw((uint32_t)(small.width * small.height)), 3);
    quantize(&small, &palette, map);
    printf("%d\n", busy_blocks(map, small.width, small.height, argument(argc, argv, 6, 8)));
    printf("%d\n", fill(map, small.width, small.height, small.width * 50 + 70));
    return 0;
}
