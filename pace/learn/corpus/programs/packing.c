/* Compresses text in blocks: sorted rotations, move to front, runs and a prefix code. Then reads the code back. */
#include "inputs.h"

typedef struct { uint8_t *data; size_t at; uint64_t held; int count; } Stream;
typedef struct { int symbols, longest, length[256], parent[512]; long weight[512]; uint32_t word[256]; } Code;
static const uint8_t *block;
static int block_size;

static int compare(const void *a, const void *b) {
    int i = *(const int *)a, j = *(const int *)b;
    for (int left = block_size; left > 0; left--, i = (i + 1) % block_size, j = (j + 1) % block_size)
        if (block[i] != block[j]) return block[i] - block[j];
    return 0;
}

static void transform(const uint8_t *in, int size, uint8_t *out) {
    int *order = allocate((size_t)size, sizeof *order);
    block = in, block_size = size;
    for (int i = 0; i < size; i++) order[i] = i;
    qsort(order, (size_t)size, sizeof *order, compare);
    for (int i = 0; i < size; i++) out[i] = in[(order[i] + size - 1) % size];
    free(order);
}

static void move_to_front(uint8_t *data, int size, int symbols) {
    uint8_t recent[256];
    for (int s = 0; s < symbols; s++) recent[s] = (uint8_t)s;
    for (int i = 0; i < size; i++) {
        int place = 0;
        while (recent[place] != data[i]) place++;
        for (int k = place; k > 0; k--) recent[k] = recent[k - 1];
        recent[0] = data[i];
        data[i] = (uint8_t)place;
    }
}

static int shorten_runs(uint8_t *data, int size) {
    int in = 0, out = 0;
    while (in < size) {
        int run = 0;
        while (in + run < size && data[in + run] == 0 && run < 100) run++;
        data[out++] = run > 1 ? (uint8_t)(128 + run) : data[in];
        in += run > 1 ? run : 1;
    }
    return out;
}

static int lightest(Code *code, int nodes) {
    int best = -1;
    for (int i = 0; i < nodes; i++)
        if (code->weight[i] && !code->parent[i] && (best < 0 || code->weight[i] < code->weight[best])) best = i;
    if (best >= 0) code->parent[best] = nodes;
    return best;
}

static void design(Code *code, const uint8_t *data, int size) {
    uint32_t next = 0;
    for (int i = 0; i < size; i++) code->weight[data[i]]++;
    for (int nodes = code->symbols;; nodes++) {
        int a = lightest(code, nodes), b = lightest(code, nodes);
        if (b < 0) {
            code->parent[a] = 0;
            break;
        }
        code->weight[nodes] = code->weight[a] + code->weight[b];
    }
    for (int s = 0; s < code->symbols; s++) {
        for (int up = code->parent[s]; up; up = code->parent[up]) code->length[s]++;
        if (code->length[s] > code->longest) code->longest = code->length[s];
    }
    for (int bits = 1; bits <= code->longest; bits++, next <<= 1)
        for (int s = 0; s < code->symbols; s++)
            if (code->length[s] == bits) code->word[s] = next++;
}

static void put(Stream *out, uint32_t word, int bits) {
    out->held = out->held << bits | word;
    for (out->count += bits; out->count >= 8; out->count -= 8) out->data[out->at++] = (uint8_t)(out->held >> (out->count - 8));
}

static uint32_t peek(Stream *in, int bits) {
    while (in->count < bits) in->held = in->held << 8 | in->data[in->at++], in->count += 8;
    return (uint32_t)(in->held >> (in->count - bits)) & ((1u << bits) - 1);
}

static int reads_back(const Code *code, Stream *in, const uint8_t *expected, int size) {
    uint8_t *table = allocate((size_t)1 << code->longest, 1);
    for (int s = 0; s < code->symbols; s++) {
        int spare = code->longest - code->length[s];
        if (!code->length[s]) continue;
        for (uint32_t tail = 0; tail < 1u << spare; tail++) table[code->word[s] << spare | tail] = (uint8_t)s;
    }
    for (; size > 0; size--) {
        int symbol = table[peek(in, code->longest)];
        if (symbol != *expected++) break;
        in->count -= code->length[symbol];
    }
    free(table);
    return size == 0;
}

int main(int argc, char **argv) {
    int left = argument(argc, argv, 1, 20000), most = argument(argc, argv, 2, 4096);
    const uint8_t *text = (const uint8_t *)prose((size_t)left);
    uint8_t *work = allocate((size_t)most, 1), *packed = allocate((size_t)most + 8, 4);
    while (left > 0) {
        int size = left < most ? left : most;
        Code code = {.symbols = 256};
        Stream out = {packed, 0, 0, 0}, in = out;
        transform(text, size, work);
        move_to_front(work, size, code.symbols);
        text += size, left -= size;
        design(&code, work, size = shorten_runs(work, size));
        for (int i = 0; i < size; i++) put(&out, code.word[work[i]], code.length[work[i]]);
        put(&out, 0, 7);
        if (!reads_back(&code, &in, work, size)) return 1;
        printf("%zu\n", out.at);
    }
    return 0;
}
