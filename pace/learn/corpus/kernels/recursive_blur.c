/* Exponential smoothing along the rows, then along the columns. */
void kernel(int h, int w, float keep, float *image) {
    for (int y = 0; y < h; y++) {
        float state = 0;
        for (int x = 0; x < w; x++) image[y * w + x] = state = keep * state + (1 - keep) * image[y * w + x];
    }
    for (int x = 0; x < w; x++) {
        float state = 0;
        for (int y = 0; y < h; y++) image[y * w + x] = state = keep * state + (1 - keep) * image[y * w + x];
    }
}
