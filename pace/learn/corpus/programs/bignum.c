/* Long integers, and some number theory. */
#include "inputs.h"

typedef struct { int used; uint32_t limb[160]; } Number;

static void trim(Number *a) {
    while (a->used > 0 && a->limb[a->used - 1] == 0) a->used--;
}

static void scale(Number *a, uint32_t factor) {
    uint64_t carry = 0;
    for (int i = 0; i < a->used; i++, carry >>= 32) a->limb[i] = (uint32_t)(carry += (uint64_t)a->limb[i] * factor);
    if (carry) a->limb[a->used++] = (uint32_t)carry;
}

static uint32_t divide(Number *a, uint32_t divisor) {
    uint64_t rest = 0;
    for (int i = a->used; i--;) {
        rest = rest << 32 | a->limb[i];
        a->limb[i] = (uint32_t)(rest / divisor);
        rest %= divisor;
    }
    trim(a);
    return (uint32_t)rest;
}

static void increment(Number *a) {
    int i = 0;
    while (++a->limb[i] == 0) i++;
    if (i >= a->used) a->used = i + 1;
}

static int compare(const Number *a, const Number *b) {
    if (a->used != b->used) return a->used - b->used;
    for (int i = a->used - 1; i >= 0; i--)
        if (a->limb[i] != b->limb[i]) return a->limb[i] < b->limb[i] ? -1 : 1;
    return 0;
}

static void multiply(Number *c, const Number *a, const Number *b) {
    c->used = a->used + b->used;
    for (int i = 0; i < c->used; i++) c->limb[i] = 0;
    for (int i = 0; i < a->used; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < b->used; j++) {
            carry += (uint64_t)a->limb[i] * b->limb[j] + c->limb[i + j];
            c->limb[i + j] = (uint32_t)carry;
            carry >>= 32;
        }
        c->limb[i + b->used] = (uint32_t)carry;
    }
    trim(c);
}

static void print(Number a) {
    uint32_t groups[200];
    int count = 0;
    while (a.used) groups[count++] = divide(&a, 1000000000);
    while (count--) printf("%09u", groups[count]);
    putchar('\n');
}

static uint64_t power(uint64_t base, uint64_t exponent, uint64_t modulus) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base = base * base % modulus)
        if (exponent & 1) result = result * base % modulus;
    return result;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static int seems_prime(uint32_t n, int rounds) {
    uint32_t odd = n - 1;
    int twos = 0;
    while (odd % 2 == 0) odd /= 2, twos++;
    for (int round = 0; round < rounds; round++) {
        uint64_t x = power(2 + draw(n - 3), odd, n);
        if (x == 1) continue;
        for (int i = 1; i < twos && x != n - 1; i++) x = x * x % n;
        if (x != n - 1) return 0;
    }
    return 1;
}

static uint32_t totient(uint32_t n) {
    uint32_t result = n;
    for (uint32_t p = 2; p * p <= n; p++) {
        if (n % p == 0) result -= result / p;
        while (n % p == 0) n /= p;
    }
    return n > 1 ? result - result / n : result;
}

int main(int argc, char **argv) {
    int terms = argument(argc, argv, 1, 200), keys = argument(argc, argv, 2, 20), greater = 0;
    Number factorial = {1, {1}}, square = {0, {0}};
    for (int k = 2; k <= terms; k++) {
        scale(&factorial, (uint32_t)k);
        Number next = factorial;
        increment(&next);
        multiply(&square, &next, &factorial);
        divide(&next, 2);
        greater += compare(&factorial, &next) > 0;
    }
    print(square);
    for (int key = 0; key < keys; key++) {
        uint32_t candidate = 1000001 + 2 * draw(1 << 24);
        while (!seems_prime(candidate, argument(argc, argv, 3, 8))) candidate += 2;
        greater += (int)common_divisor(totient(candidate - 1), 65537);
    }
    printf("%d\n", greater);
    return 0;
}
