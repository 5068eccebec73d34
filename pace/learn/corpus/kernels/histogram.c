/* How often each grey level occurs. */
void kernel(int h, int w, int *count, const unsigned char *image) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) count[image[y * w + x]]++;
}
