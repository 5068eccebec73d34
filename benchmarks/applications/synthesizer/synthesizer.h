/* Voices are read from a wave table, shaped and mixed. The mix is filtered, compressed and written as 16-bit samples. */
enum { BLOCK = 256, TABLE = 2048 };

struct voice {
    unsigned phase, step;
    int age, attack, decay;
    float loudness, drive;
};

struct filter {
    float b0, b1, b2, a1, a2, first, second;
};

void add_voice(struct voice *v, const float *table, float *mix);
void apply_filter(struct filter *f, float *mix);
float compress(float *mix, float threshold, float ratio);
void to_samples(const float *mix, short *samples);
