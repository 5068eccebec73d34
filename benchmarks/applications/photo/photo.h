/* A photograph is straightened, cleaned of specks, and given stronger colours. */
struct pixel {
    unsigned char r, g, b;
};

struct image {
    int width, height;
    struct pixel *pixels;
};

void rotate(const struct image *in, struct image *out, float cosine, float sine);
void remove_specks(const struct image *in, struct image *out, int threshold);
void grade(struct image *image, float vibrance, float vignette);
