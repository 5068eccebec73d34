/* All pairs of points, of which the few that are close push each other apart. */

void kernel(int n, double (*push)[3], const double (*point)[3]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) {
            double gap[3], r2 = 0;
            for (int axis = 0; axis < 3; axis++) {
                gap[axis] = point[i][axis] - point[j][axis];
                r2 += gap[axis] * gap[axis];
            }
            if (r2 > 0.04) continue;
            for (int axis = 0; axis < 3; axis++) {
                push[i][axis] += gap[axis] / (r2 + 0.01);
                push[j][axis] -= gap[axis] / (r2 + 0.01);
            }
        }
}
