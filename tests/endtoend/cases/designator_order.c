/* Compilers evaluate designated initializers in the order of the members. */
#include <stdio.h>
#define N 600
typedef struct { float x, y; } Point;
float s[N], out[N][N];
static float take(float *p) { float v = *p; *p = v + 1; return v; }
int main(void)
{
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) {
            Point p = {.y = take(&s[j]), .x = take(&s[j])};
            out[i][j] = p.x - p.y;
        }
    printf("%g\n", out[5][5]);
}
