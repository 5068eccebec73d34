/* Breadth-first search, shortest paths, components and ranks of a sparse graph. */
#include "inputs.h"

typedef struct Edge { int to, length; struct Edge *next; } Edge;
typedef struct { int vertices, edges; Edge **out; } Graph;
typedef struct { int vertex, cost; } Waiting;
typedef struct { Waiting *items; int count; } Queue;

static void connect(Graph *g, int from, int to) {
    for (Edge *e = g->out[from]; e; e = e->next)
        if (e->to == to) return;
    Edge *edge = allocate(1, sizeof *edge);
    *edge = (Edge){to, 1 + (int)draw(99), g->out[from]};
    g->out[from] = edge;
    g->edges++;
}

static int reach(const Graph *g, int source, int *level, int *queue) {
    int head = 0, tail = 0;
    for (int v = 0; v < g->vertices; v++) level[v] = -1;
    level[queue[tail++] = source] = 0;
    while (head < tail) {
        int v = queue[head++];
        for (const Edge *e = g->out[v]; e != NULL; e = e->next)
            if (level[e->to] < 0) level[queue[tail++] = e->to] = level[v] + 1;
    }
    return tail;
}

static void push(Queue *q, Waiting item) {
    int at = ++q->count;
    while (at > 1 && q->items[at / 2].cost > item.cost) {
        q->items[at] = q->items[at / 2];
        at /= 2;
    }
    q->items[at] = item;
}

static Waiting pop(Queue *q) {
    Waiting least = q->items[1], last = q->items[q->count--];
    int at = 1, child;
    while ((child = 2 * at) <= q->count) {
        if (child < q->count && q->items[child + 1].cost < q->items[child].cost) child++;
        if (last.cost <= q->items[child].cost) break;
        q->items[at] = q->items[child];
        at = child;
    }
    q->items[at] = last;
    return least;
}

static int hops(const Graph *g, int source, int goal, int *cost, int *before) {
    Queue queue = {allocate((size_t)g->edges + 1, sizeof(Waiting)), 0};
    int count = 0;
    for (int v = 0; v < g->vertices; v++) cost[v] = 1 << 30, before[v] = -1;
    push(&queue, (Waiting){source, cost[source] = 0});
    while (queue.count > 0) {
        Waiting now = pop(&queue);
        if (now.vertex == goal) break;
        if (now.cost > cost[now.vertex]) continue;
        for (const Edge *e = g->out[now.vertex]; e; e = e->next)
            if (now.cost + e->length < cost[e->to]) {
                before[e->to] = now.vertex;
                push(&queue, (Waiting){e->to, cost[e->to] = now.cost + e->length});
            }
    }
    for (int v = goal; before[v] != -1; v = before[v]) count++;
    free(queue.items);
    return count;
}

static int root_of(int *parent, int v) {
    while (parent[v] != v) v = parent[v] = parent[parent[v]];
    return v;
}

static int components(const Graph *g, int *parent) {
    int n = g->vertices, left = n;
    for (int v = 0; v < n; v++) parent[v] = v;
    for (int v = 0; v < n; v++)
        for (const Edge *e = g->out[v]; e; e = e->next) {
            int a = root_of(parent, v), b = root_of(parent, e->to);
            if (a != b) parent[a] = b, left--;
        }
    return left;
}

static double rank_of_first(const Graph *g, double tolerance) {
    int n = g->vertices;
    double *rank = allocate((size_t)n, sizeof *rank), *next = allocate((size_t)n, sizeof *next), change = 1;
    for (int v = 0; v < n; v++) rank[v] = 1.0 / n;
    while (change > tolerance) {
        for (int v = 0; v < n; v++) next[v] = 0.15 / n;
        for (int v = 0; v < n; v++) {
            int degree = 0;
            for (const Edge *e = g->out[v]; e; e = e->next) degree++;
            for (const Edge *e = g->out[v]; e; e = e->next) next[e->to] += 0.85 * rank[v] / degree;
        }
        change = 0;
        for (int v = 0; v < n; v++) change += fabs(next[v] - rank[v]), rank[v] = next[v];
    }
    return rank[0];
}

int main(int argc, char **argv) {
    int n = argument(argc, argv, 1, 4000), queries = argument(argc, argv, 2, 6), total = 0;
    Graph graph = {n, 0, allocate((size_t)n, sizeof(Edge *))};
    int *first = allocate((size_t)n, sizeof *first), *second = allocate((size_t)n, sizeof *second);
    while (graph.edges < 6 * n) connect(&graph, (int)draw((uint32_t)n), (int)draw((uint32_t)n));
    for (int q = 0; q < queries; q++) total += reach(&graph, q, first, second) + hops(&graph, q, n - 1 - q, first, second);
    printf("%d %d %g\n", total, components(&graph, first), rank_of_first(&graph, 1e-7));
    return 0;
}
