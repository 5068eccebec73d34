/* Sets of bits, numbers of variable length, parity and text encodings. */
#include "inputs.h"

typedef struct { size_t words; uint64_t *bits; } Set;

static int population(uint64_t word) {
    int count = 0;
    for (; word; word &= word - 1) count++;
    return count;
}

static int lowest(uint64_t word) {
    int place = 0;
    while (!(word & 1)) word >>= 1, place++;
    return place;
}

static int width_of(uint32_t value) {
    int bits = 0;
    while (value >> bits) bits++;
    return bits;
}

static uint32_t reversed(uint32_t value, int bits) {
    uint32_t result = 0;
    while (bits-- > 0) result = result << 1 | (value & 1), value >>= 1;
    return result;
}

static Set sieve(size_t limit) {
    Set set = {limit / 64, allocate(limit / 64, sizeof(uint64_t))};
    for (size_t w = 0; w < set.words; w++) set.bits[w] = ~(uint64_t)0;
    for (size_t p = 2; p * p < limit; p++)
        if (set.bits[p / 64] >> p % 64 & 1)
            for (size_t m = p * p; m < limit; m += p) set.bits[m / 64] &= ~((uint64_t)1 << m % 64);
    return set;
}

static int twins(const Set *set) {
    int count = 0;
    for (size_t w = 0; w < set->words; w++) count += population(set->bits[w] & set->bits[w] >> 2);
    return count;
}

static uint8_t *put_number(uint8_t *out, uint64_t value) {
    while (value >= 128) *out++ = (uint8_t)(value | 128), value >>= 7;
    *out++ = (uint8_t)value;
    return out;
}

static uint64_t get_number(const uint8_t **in) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*in)++;
        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return value;
    }
}

static size_t serialize(const Set *set, uint8_t *out) {
    uint8_t *at = out;
    for (size_t w = 0; w < set->words; w++)
        for (uint64_t rest = set->bits[w]; rest != 0; rest &= rest - 1) at = put_number(at, 64 * w + (size_t)lowest(rest));
    return (size_t)(at - out);
}

static uint64_t big_endian(const uint8_t *bytes, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++) value = value << 8 | bytes[i];
    return value;
}

static uint16_t remainder_of(const uint8_t *data, size_t size, int bits) {
    uint16_t rest = 0xffff;
    while (size--) {
        rest ^= (uint16_t)(*data++ << 8);
        for (int b = 0; b < bits; b++) rest = (uint16_t)(rest & 0x8000 ? rest << 1 ^ 0x1021 : rest << 1);
    }
    return rest;
}

static size_t in_sixes(const uint8_t *data, size_t size, char *out) {
    size_t length = 0, i;
    for (i = 0; i + 3 <= size; i += 3) {
        uint64_t group = big_endian(data + i, 3);
        for (int shift = 18; shift >= 0; shift -= 6) out[length++] = (char)('0' + (group >> shift & 63));
    }
    for (; i < size; i++) out[length++] = (char)('0' + (data[i] >> 2)), out[length++] = (char)('0' + (data[i] & 3));
    while (length % 4) out[length++] = '=';
    return length;
}

static int decimal(uint64_t value, char *out, int width) {
    char digits[24];
    int count = 0, length = 0;
    for (; value > 0; value /= 10) digits[count++] = (char)('0' + value % 10);
    while (length + count < width) out[length++] = ' ';
    while (count > 0) out[length++] = digits[--count];
    return length;
}

int main(int argc, char **argv) {
    size_t limit = 64 * (size_t)argument(argc, argv, 1, 800);
    Set primes = sieve(limit);
    uint8_t *data = allocate(limit, 2);
    size_t size = serialize(&primes, data), total = in_sixes(data, size, allocate(size + 4, 2));
    char line[32];
    for (const uint8_t *at = data; at < data + size;) {
        uint32_t prime = (uint32_t)get_number(&at);
        total += (size_t)decimal(reversed(prime, width_of(prime)), line, 8);
    }
    for (size_t at = 0; at < size; at += 512) total += remainder_of(data + at, size - at < 512 ? size - at : 512, argument(argc, argv, 2, 8));
    printf("%d %zu\n", twins(&primes), total + (size_t)big_endian(data, argument(argc, argv, 3, 4)));
    return 0;
}
