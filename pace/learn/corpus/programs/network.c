/* Trains a small neural network on tensors of any rank. */
#include "inputs.h"

typedef struct { int rank, extent[4]; float *data; } Tensor;
typedef struct { int inputs, outputs; Tensor weights; float *bias, *value, *error; } Layer;
typedef struct { int depth; Layer layers[8]; } Network;

static size_t elements(const Tensor *t) {
    size_t count = 1;
    for (int d = 0; d < t->rank; d++) count *= (size_t)t->extent[d];
    return count;
}

static void randomize(Tensor *t, float spread) {
    size_t count = elements(t);
    t->data = allocate(count, sizeof(float));
    for (size_t i = 0; i < count; i++) t->data[i] = spread * (float)(uniform() - 0.5);
}

static float *at(const Tensor *t, const int *index, int given) {
    size_t offset = 0;
    for (int d = 0; d < t->rank; d++) offset = offset * (size_t)t->extent[d] + (size_t)(d < given ? index[d] : 0);
    return t->data + offset;
}

static void build(Network *net, const int *widths) {
    for (; widths[1]; widths++) {
        Layer *layer = &net->layers[net->depth++];
        float *rows = allocate(3 * (size_t)widths[1], sizeof *rows);
        *layer = (Layer){widths[0], widths[1], {2, {widths[1], widths[0]}, NULL}, rows, rows + widths[1], rows + 2 * widths[1]};
        randomize(&layer->weights, 0.3f);
    }
}

static void softmax(float *x, int n) {
    float top = x[0], sum = 0;
    for (int i = 1; i < n; i++) top = x[i] > top ? x[i] : top;
    for (int i = 0; i < n; i++) sum += x[i] = expf(x[i] - top);
    for (int i = 0; i < n; i++) x[i] /= sum;
}

static void forward(Network *net, const float *in) {
    for (int l = 0; l < net->depth; l++) {
        Layer *layer = &net->layers[l];
        for (int o = 0; o < layer->outputs; o++) {
            const float *row = layer->weights.data + o * layer->inputs;
            float sum = layer->bias[o];
            for (int i = 0; i < layer->inputs; i++) sum += row[i] * in[i];
            layer->value[o] = sum > 0 || l == net->depth - 1 ? sum : 0;
        }
        in = layer->value;
    }
}

static void spread_back(const Layer *layer, Layer *before) {
    for (int i = 0; i < layer->inputs; i++) {
        before->error[i] = 0;
        if (before->value[i] <= 0) continue;
        for (int o = 0; o < layer->outputs; o++) before->error[i] += layer->error[o] * layer->weights.data[o * layer->inputs + i];
    }
}

static void descend(float *weights, const float *error, const float *in, int rows, int columns, float rate) {
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++) weights[r * columns + c] -= rate * error[r] * in[c];
}

static float learn(Network *net, const float *in, int label) {
    Layer *last = &net->layers[net->depth - 1];
    forward(net, in);
    softmax(last->value, last->outputs);
    for (int o = 0; o < last->outputs; o++) last->error[o] = last->value[o] - (float)(o == label);
    for (int l = net->depth - 1; l >= 0; l--) {
        Layer *layer = &net->layers[l];
        if (l) spread_back(layer, layer - 1);
        descend(layer->weights.data, layer->error, l ? layer[-1].value : in, layer->outputs, layer->inputs, 0.02f);
    }
    return -logf(last->value[label]);
}

static void shuffle(int *order, int n) {
    for (int i = n - 1; i > 0; i--) {
        int j = (int)draw((uint32_t)i + 1), held = order[i];
        order[i] = order[j];
        order[j] = held;
    }
}

int main(int argc, char **argv) {
    int samples = argument(argc, argv, 1, 150), epochs = argument(argc, argv, 2, 5), widths[] = {196, 48, 24, 10, 0};
    int *order = allocate((size_t)samples, sizeof *order);
    Tensor images = {3, {samples, 14, 14}, NULL};
    Network net = {0};
    randomize(&images, 1);
    build(&net, widths);
    for (int i = 0; i < samples; i++) order[i] = i;
    for (int epoch = 1; epoch <= epochs; epoch++) {
        float loss = 0;
        shuffle(order, samples);
        for (int i = 0; i < samples; i++) loss += learn(&net, at(&images, &order[i], 1), order[i] % 10);
        printf("%d %g\n", epoch, loss / (float)samples);
    }
    return 0;
}
