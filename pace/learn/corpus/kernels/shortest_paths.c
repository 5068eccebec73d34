/* All pairs, by Floyd and Warshall's method. */
void kernel(int n, int *dist) {
    for (int via = 0; via < n; via++)
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++) {
                int detour = dist[from * n + via] + dist[via * n + to];
                if (detour < dist[from * n + to]) dist[from * n + to] = detour;
            }
}
