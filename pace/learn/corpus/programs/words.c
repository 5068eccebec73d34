/* Counts words in a chained hash table and pairs of them in an open one. */
#include "inputs.h"

typedef struct Word { struct Word *next; uint32_t hash, count; size_t length; const char *text; } Word;
typedef struct { Word **buckets; size_t size, used; } Table;
typedef struct { uint64_t key; int count; } Slot;
typedef struct { Slot *slots; size_t mask, used; } Pairs;

static uint32_t hash_of(const char *text, size_t length) {
    uint32_t hash = 17;
    for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * 0x01000193u;
    return hash;
}

static int same(const char *a, const char *b, size_t length) {
    while (length--)
        if (*a++ != *b++) return 0;
    return 1;
}

static void grow(Table *table) {
    Word **buckets = allocate(2 * table->size, sizeof *buckets);
    for (size_t i = 0; i < table->size; i++) {
        Word *word = table->buckets[i];
        while (word) {
            Word *next = word->next, **home = &buckets[word->hash % (2 * table->size)];
            word->next = *home;
            *home = word;
            word = next;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->size *= 2;
}

static Word *intern(Table *table, const char *text, size_t length) {
    uint32_t hash = hash_of(text, length);
    for (Word *word = table->buckets[hash % table->size]; word; word = word->next)
        if (word->length == length && same(word->text, text, length)) return word;
    if (table->used++ > table->size) grow(table);
    Word *word = allocate(1, sizeof *word), **home = &table->buckets[hash % table->size];
    *word = (Word){*home, hash, 0, length, text};
    return *home = word;
}

static Slot *probe(const Pairs *pairs, uint64_t key) {
    size_t at = (key * 0x9e3779b97f4a7c15u >> 40) & pairs->mask;
    for (;;) {
        Slot *slot = &pairs->slots[at];
        if (!slot->count || slot->key == key) return slot;
        at = (at + 1) & pairs->mask;
    }
}

static void reserve(Pairs *pairs, size_t wanted) {
    Pairs old = *pairs;
    size_t size = 8;
    while (size < 2 * wanted) size <<= 1;
    pairs->slots = allocate(size, sizeof(Slot));
    pairs->mask = size - 1;
    for (size_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].count) *probe(pairs, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

static void count_words(const char *text, Table *table, Pairs *pairs) {
    uint64_t before = 0;
    while (*text) {
        const char *start = text;
        while (*text > ' ') text++;
        Word *word = intern(table, start, (size_t)(text - start));
        word->count++;
        if (4 * pairs->used >= 3 * pairs->mask) reserve(pairs, pairs->used + 1);
        Slot *slot = probe(pairs, before << 32 | word->hash);
        slot->key = before << 32 | word->hash;
        pairs->used += !slot->count++;
        before = word->hash;
        while (*text == ' ' || *text == '\n') text++;
    }
}

static void commonest(const Table *table, const Word **best, int wanted) {
    int found = 0;
    for (size_t b = 0; b < table->size; b++)
        for (const Word *word = table->buckets[b]; word; word = word->next) {
            int at = found < wanted ? found++ : wanted;
            for (; at > 0 && best[at - 1]->count < word->count; at--) best[at] = best[at - 1];
            best[at] = word;
        }
    for (int i = 0; i < found; i++) printf("%.*s %u\n", (int)best[i]->length, best[i]->text, best[i]->count);
}

static double entropy(const Pairs *pairs, double total) {
    double bits = 0;
    for (const Slot *slot = pairs->slots, *last = slot + pairs->mask; slot <= last; slot++)
        if (slot->count) bits -= slot->count / total * log2(slot->count / total);
    return bits;
}

static void clear(Table *table) {
    for (size_t i = table->size; i-- > 0;)
        for (Word *word; (word = table->buckets[i]) != NULL; free(word)) table->buckets[i] = word->next;
    table->used = 0;
}

int main(int argc, char **argv) {
    int size = argument(argc, argv, 1, 60000), wanted = argument(argc, argv, 2, 10);
    Table table = {allocate(32, sizeof(Word *)), 32, 0};
    Pairs pairs = {NULL, 0, 0};
    count_words(prose((size_t)size), &table, &pairs);
    commonest(&table, allocate((size_t)wanted, sizeof(Word *)), wanted);
    printf("%g\n", entropy(&pairs, size / 6.0));
    clear(&table);
    return 0;
}
