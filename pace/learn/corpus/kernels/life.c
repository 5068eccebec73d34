/* One generation of Conway's game on a torus. */
void kernel(int h, int w, unsigned char *next, const unsigned char *cell) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int up = (y + h - 1) % h, down = (y + 1) % h, left = (x + w - 1) % w, right = (x + 1) % w;
            int around = cell[up * w + left] + cell[up * w + x] + cell[up * w + right] + cell[y * w + left] +
                         cell[y * w + right] + cell[down * w + left] + cell[down * w + x] + cell[down * w + right];
            next[y * w + x] = around == 3 || (around == 2 && cell[y * w + x]);
        }
}
