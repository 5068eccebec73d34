/* A product that needs scratch memory, and is quick even under emulation. */
#include <stdio.h>
__attribute__((noinline)) void product(int n, const float *a, const float *b, float *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
int main(void) {
    static float a[75 * 75], b[75 * 75], c[75 * 75], sum;
    static volatile int n = 75;
    for (int at = 0; at < n * n; at++) a[at] = 1.0f / (at + 1), b[at] = at % 7;
    product(n, a, b, c);
    for (int at = 0; at < n * n; at++) sum += c[at] * (at % 5);
    printf("%a\n", sum);
}
