/* Backtracking, a board game, a knapsack and an annealed tour. */
#include "inputs.h"

typedef struct { int rows, columns, height[12]; signed char cell[12][12]; } Board;
typedef struct { int weight, worth; } Item;

static int is_safe(const int *column, int row) {
    for (int r = 0; r < row; r++)
        if (column[r] == column[row] || abs(column[r] - column[row]) == row - r) return 0;
    return 1;
}

static int queens(int *column, int row, int n) {
    int ways = 0;
    if (row == n) return 1;
    for (column[row] = 0; column[row] < n; column[row]++)
        if (is_safe(column, row)) ways += queens(column, row + 1, n);
    return ways;
}

static int run(const Board *b, int row, int column, int down, int right) {
    int length = 0, who = b->cell[row][column];
    for (row += down, column += right; row >= 0 && column >= 0 && b->cell[row][column] == who; row += down, column += right) length++;
    return length;
}

static int evaluate(const Board *b) {
    int score = 0;
    for (int c = 0; c < b->columns; c++)
        for (int r = 0; r < b->height[c]; r++) score += b->cell[r][c] * (run(b, r, c, 0, 1) + run(b, r, c, 1, 0) + run(b, r, c, 1, -1));
    return score;
}

static int moves_of(const Board *b, int *moves) {
    int count = 0;
    for (int c = 0; c < b->columns; c++)
        if (b->height[c] < b->rows) moves[count++] = c;
    return count;
}

static int search(Board *b, int who, int depth, int alpha, int beta, int *best) {
    int moves[12], count = moves_of(b, moves), reply;
    if (!depth || !count) return who * evaluate(b);
    for (int m = 0; m < count; m++) {
        int c = moves[m];
        b->cell[b->height[c]++][c] = (signed char)who;
        int score = -search(b, -who, depth - 1, -beta, -alpha, &reply);
        b->cell[--b->height[c]][c] = 0;
        if (score > alpha) alpha = score, *best = c;
        if (alpha >= beta) break;
    }
    return alpha;
}

static int play(Board *b, int deepest) {
    int moves[12], who = 1, best = 0;
    while (moves_of(b, moves) > 0) {
        for (int depth = 1; depth <= deepest; depth++) search(b, who, depth, -9999, 9999, &best);
        b->cell[b->height[best]++][best] = (signed char)who;
        who = -who;
    }
    return evaluate(b);
}

static int knapsack(const Item *items, int count, int capacity) {
    int *best = allocate((size_t)capacity, sizeof *best);
    for (int i = 0; i < count; i++)
        for (int room = capacity; room >= items[i].weight; room--)
            if (best[room - items[i].weight] + items[i].worth > best[room]) best[room] = best[room - items[i].weight] + items[i].worth;
    return best[capacity];
}

static void reverse(int *from, int *to) {
    for (; from < to; from++, to--) {
        int held = *from;
        *from = *to;
        *to = held;
    }
}

static double anneal(int towns, int tries) {
    double *place = allocate(2 * (size_t)towns, sizeof *place), *far = allocate((size_t)(towns * towns), sizeof *far), length = 0;
    int *tour = allocate((size_t)towns, sizeof *tour);
    for (int i = 0; i < towns; i++) tour[i] = i, place[2 * i] = uniform(), place[2 * i + 1] = uniform();
    for (int i = 0; i < towns; i++)
        for (int j = 0; j < i; j++) far[i * towns + j] = far[j * towns + i] = hypot(place[2 * i] - place[2 * j], place[2 * i + 1] - place[2 * j + 1]);
    for (double heat = 0.5; heat > 0.002; heat *= 0.9)
        for (int attempt = 0; attempt < tries; attempt++) {
            int i = 1 + (int)draw((uint32_t)towns - 2), j = i + (int)draw((uint32_t)(towns - i));
            const double *a = far + tour[i - 1] * towns, *d = far + tour[j + 1] * towns;
            if (a[tour[j]] + d[tour[i]] - a[tour[i]] - d[tour[j]] < -heat * log(1 - uniform())) reverse(tour + i, tour + j);
        }
    for (int i = 0; i < towns; i++) length += far[tour[i] * towns + tour[i + 1]];
    return length;
}

int main(int argc, char **argv) {
    int column[16], count = argument(argc, argv, 1, 80);
    Board board = {6, 7, {0}, {{0}}};
    Item *items = allocate((size_t)count, sizeof *items);
    for (int i = 0; i < count; i++) items[i] = (Item){1 + (int)draw(200), (int)draw(500)};
    printf("%d %d\n", queens(column, 0, 1 + argument(argc, argv, 2, 7) % 15), play(&board, argument(argc, argv, 3, 4)));
    printf("%d %g\n", knapsack(items, count, 50 * count), anneal(2 * count, 20 * count));
    return 0;
}
