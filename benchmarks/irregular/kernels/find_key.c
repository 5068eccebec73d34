/* A linear search that returns from the loop. The key is absent. */

void kernel(int n, int key, int *where, const int *keys) {
    for (int i = 0; i < n; i++)
        if (keys[i] == key) {
            *where = i;
            return;
        }
    *where = -1;
}
