/* The length of the Collatz sequence of each number: integers, and a loop without a counter. */

void kernel(int n, int *length) {
    for (int i = 0; i < n; i++) {
        unsigned value = i + 1;
        int steps = 0;
        while (value != 1) {
            value = value % 2 ? 3 * value + 1 : value / 2;
            steps++;
        }
        length[i] = steps;
    }
}
