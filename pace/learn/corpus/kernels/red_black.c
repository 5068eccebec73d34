/* Over-relaxation on the two colours of a chessboard in turn. */
void kernel(int sweeps, int n, double omega, double *u) {
    for (int s = 0; s < sweeps; s++)
        for (int colour = 0; colour < 2; colour++)
            for (int y = 1; y < n - 1; y++)
                for (int x = 1 + (y + colour) % 2; x < n - 1; x += 2) {
                    double around = u[(y - 1) * n + x] + u[y * n + x - 1] + u[y * n + x + 1] + u[(y + 1) * n + x];
                    u[y * n + x] += omega * (0.25 * around - u[y * n + x]);
                }
}
