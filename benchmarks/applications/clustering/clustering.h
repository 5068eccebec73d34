/* Samples are grouped around centres, and those with few close neighbours in their group are marked as outliers. */
enum { FEATURES = 16 };

struct sample {
    float features[FEATURES];
    int group;
};

int assign(int count, struct sample *samples, int groups, float (*centres)[FEATURES]);
void move_centres(int count, const struct sample *samples, int groups, float (*centres)[FEATURES]);
float isolation(int count, const struct sample *samples, const struct sample *own);
