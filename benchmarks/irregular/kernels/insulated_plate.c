/* A stencil whose edges are clamped by conditions on the flat index. */

void kernel(int h, int w, float *next, const float *now, const float *heat) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int at = y * w + x, west = x > 0 ? at - 1 : at, east = x < w - 1 ? at + 1 : at;
            int north = y > 0 ? at - w : at, south = y < h - 1 ? at + w : at;
            next[at] = 0.6f * now[at] + 0.1f * (now[west] + now[east] + now[north] + now[south]) + heat[at];
        }
}
