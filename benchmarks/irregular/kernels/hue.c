/* The hue of each pixel of an RGB image, by cases. */

void kernel(int n, unsigned char *hue, const unsigned char *rgb) {
    for (int i = 0; i < n; i++) {
        float r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2], angle;
        float most = r > g ? (r > b ? r : b) : (g > b ? g : b), least = r < g ? (r < b ? r : b) : (g < b ? g : b);
        if (most == least) angle = 0;
        else if (most == r) angle = (g - b) / (most - least) + (g < b ? 6 : 0);
        else if (most == g) angle = (b - r) / (most - least) + 2;
        else angle = (r - g) / (most - least) + 4;
        hue[i] = (unsigned char)(angle * 42.5f);
    }
}
