/* The least and the greatest coordinates of points in the plane. */

void kernel(int n, float *box, const float *xy) {
    float left = xy[0], right = xy[0], low = xy[1], high = xy[1];
    for (int i = 1; i < n; i++) {
        left = xy[2 * i] < left ? xy[2 * i] : left;
        right = xy[2 * i] > right ? xy[2 * i] : right;
        low = xy[2 * i + 1] < low ? xy[2 * i + 1] : low;
        high = xy[2 * i + 1] > high ? xy[2 * i + 1] : high;
    }
    box[0] = left, box[1] = right, box[2] = low, box[3] = high;
}
