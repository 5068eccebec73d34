#include "../common.h"
#include "photo.h"

int main(int argc, char **argv) {
    enum { WIDTH = 1200, HEIGHT = 800 };
    static struct pixel first[WIDTH * HEIGHT], second[WIDTH * HEIGHT], third[WIDTH * HEIGHT];
    struct image taken = {WIDTH, HEIGHT, first}, straight = {WIDTH, HEIGHT, second}, clean = {WIDTH, HEIGHT, third};
    for (int at = 0; at < WIDTH * HEIGHT; at++) {
        int x = at % WIDTH, y = at / WIDTH, noise = (int)(40 * uniform());
        first[at] = (struct pixel){x / 6 + noise, y / 4 + noise, (x / 50 + y / 70) % 2 * 120 + noise};
    }
    for (int frame = 0, frames = scaled(argc, argv, 24); frame < frames; frame++) {
        rotate(&taken, &straight, 0.998f, 0.002f * frame);
        remove_specks(&straight, &clean, 15);
        grade(&clean, 0.6f, 0.3f);
    }
    print_hash(third, sizeof third);
}
