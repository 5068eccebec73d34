/* Makes the columns of Q orthonormal in place, by the modified method, and fills R. */
#include <math.h>

void kernel(int m, int n, double *q, double *r) {
    for (int c = 0; c < n; c++) {
        double squares = 0;
        for (int i = 0; i < m; i++) squares += q[i * n + c] * q[i * n + c];
        double length = sqrt(squares);
        r[c * n + c] = length;
        for (int i = 0; i < m; i++) q[i * n + c] /= length;
        for (int later = c + 1; later < n; later++) {
            double along = 0;
            for (int i = 0; i < m; i++) along += q[i * n + c] * q[i * n + later];
            r[c * n + later] = along;
            for (int i = 0; i < m; i++) q[i * n + later] -= along * q[i * n + c];
        }
    }
}
