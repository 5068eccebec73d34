/* The row of a codebook that is nearest to one vector. */
#include <math.h>

void kernel(int words, int length, int *best, const float **book, const float *vector) {
    float least = 1e30f;
    for (int word = 0; word < words; word++) {
        float distance = 0;
        for (int k = 0; k < length; k++) distance += fabsf(vector[k] - book[word][k]);
        if (distance < least) least = distance, *best = word;
    }
}
