/* A = A^T, at a power-of-two size. */
void kernel(unsigned n, float *a) {
    for (unsigned i = 0; i < n; i++)
        for (unsigned j = i + 1; j < n; j++) {
            float held = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = held;
        }
}
