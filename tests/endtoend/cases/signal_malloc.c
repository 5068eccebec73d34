/* A nest of pure arithmetic, which is async-signal-safe, in the handler of a timer's signal. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#define N 160
static double a[N][N], b[N][N], c[N][N];
static volatile sig_atomic_t ticks;
static void tick(int sig)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
    ticks++;
}
static void *idle(void *p) { return p; }
int main(int argc, char **argv)
{
    pthread_t t; pthread_create(&t, 0, idle, 0); pthread_join(t, 0);   /* any program that has had a thread */
    for (int i = 0; i < N*N; i++) a[i/N][i%N] = b[i/N][i%N] = argc;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 8000}, {0, 8000}}, 0);
    void *volatile p;
    while (ticks < 200) { p = malloc(5000); free(p); }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    printf("done %d\n", c[1][1] == (double)N * ticks);
}
