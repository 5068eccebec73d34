/* Sorts by partitioning, merging, a heap and digits, and searches the result. */
#include "inputs.h"

static void insertion_sort(int *a, int n) {
    for (int i = 1; i < n; i++) {
        int value = a[i], j = i;
        for (; j > 0 && a[j - 1] > value; j--) a[j] = a[j - 1];
        a[j] = value;
    }
}

static void quicksort(int *a, int low, int high) {
    while (high - low > 12) {
        int pivot = a[low + (high - low) / 2], i = low, j = high;
        while (i <= j) {
            while (a[i] < pivot) i++;
            while (a[j] > pivot) j--;
            if (i <= j) {
                int held = a[i];
                a[i++] = a[j];
                a[j--] = held;
            }
        }
        quicksort(a, low, j);
        low = i;
    }
    insertion_sort(a + low, high - low + 1);
}

static void merge_sort(double *a, double *spare, size_t n) {
    for (size_t width = 1; width < n; width *= 2) {
        for (size_t low = 0; low < n; low += 2 * width) {
            size_t middle = low + width < n ? low + width : n, high = middle + width < n ? middle + width : n;
            size_t i = low, j = middle, k = low;
            while (i < middle && j < high) spare[k++] = a[j] < a[i] ? a[j++] : a[i++];
            while (i < middle) spare[k++] = a[i++];
            while (j < high) spare[k++] = a[j++];
        }
        for (size_t i = 0; i < n; i++) a[i] = spare[i];
    }
}

static void sift(long *heap, int at, int n) {
    long value = heap[at];
    for (int child = 2 * at + 1; child < n; child = 2 * at + 1) {
        child += child + 1 < n && heap[child + 1] > heap[child];
        if (heap[child] <= value) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = value;
}

static void heapsort(long *a, int n) {
    for (int i = n / 2 - 1; i >= 0; i--) sift(a, i, n);
    while (--n > 0) {
        long top = a[0];
        a[0] = a[n];
        a[n] = top;
        sift(a, 0, n);
    }
}

static uint32_t *radix_sort(uint32_t *from, uint32_t *to, int n, int key_bits, int digit_bits) {
    uint32_t digits = 1u << digit_bits, *count = allocate(digits, sizeof *count);
    for (int shift = 0; shift < key_bits; shift += digit_bits) {
        for (uint32_t d = 0; d < digits; d++) count[d] = 0;
        for (int i = 0; i < n; i++) count[from[i] >> shift & (digits - 1)]++;
        for (uint32_t d = 1; d < digits; d++) count[d] += count[d - 1];
        for (int i = n - 1; i >= 0; i--) to[--count[from[i] >> shift & (digits - 1)]] = from[i];
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
    free(count);
    return from;
}

static int lower_bound(const int *a, int n, int key) {
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (a[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}

static int is_sorted(const int *a, int n) {
    for (int i = 1; i < n; i++)
        if (a[i - 1] > a[i]) return 0;
    return 1;
}

static int distinct(const uint32_t *a, int n) {
    int runs = 0;
    for (int i = 0; i < n; runs++) {
        uint32_t value = a[i];
        while (i < n && a[i] == value) i++;
    }
    return runs;
}

int main(int argc, char **argv) {
    int n = argument(argc, argv, 1, 12000), queries = argument(argc, argv, 2, 500);
    int *numbers = allocate((size_t)n, sizeof *numbers);
    double *reals = allocate(2 * (size_t)n, sizeof *reals);
    long *wide = allocate((size_t)n, sizeof *wide), places = 0;
    uint32_t *keys = allocate(2 * (size_t)n, sizeof *keys);
    for (int i = 0; i < n; i++) wide[i] = numbers[i] = (int)draw(1000000), reals[i] = uniform(), keys[i] = skewed(1 << 22);
    quicksort(numbers, 0, n - 1);
    merge_sort(reals, reals + n, (size_t)n);
    heapsort(wide, n);
    for (int q = 0; q < queries; q++) places += lower_bound(numbers, n, (int)draw(1000000));
    printf("%d %ld %d\n", is_sorted(numbers, n), places, distinct(radix_sort(keys, keys + n, n, argument(argc, argv, 3, 22), 8), n));
    return 0;
}
