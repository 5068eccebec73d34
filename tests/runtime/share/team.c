/* Runs regions until its input ends, and answers each line with what a program can see of its team and its machine. */
#define _GNU_SOURCE
#include <omp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static double sum;
static int team, kept;
#pragma omp threadprivate(kept)

static void work(int skew)
{
    double own = 0;
#pragma omp parallel reduction(+ : own)
    {
        kept++;
#pragma omp master
        team = omp_get_num_threads();
#pragma omp for
        for (int i = 0; i < 200000; i++)
            own += !skew || i < 100000 ? 1 / (i + 0.3) / (i + 0.7) * i : 0;
    }
    sum = own;
}

static void *spin(void *unused)
{
    for (;;)
        continue;
    return unused;
}

static void notice(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    char line[100];
    cpu_set_t set;
    (void)argc;
    signal(SIGUSR1, notice);
    setbuf(stdin, NULL);
    setbuf(stdout, NULL);
    for (struct pollfd input = {0, POLLIN, 0};; work(argv[1] && !strcmp(argv[1], "skew"))) {
        if (!sum || !poll(&input, 1, 0))
            continue;
        if (!fgets(line, sizeof line, stdin))
            return 0;
        if (!strcmp(line, "child\n") && system("nproc"))
            return 1;
        if (!strcmp(line, "policy\n") && system("chrt -p $$ | grep -o 'SCHED_.*'"))
            return 1;
        if (!strcmp(line, "fork\n") && (fork() ? wait(NULL) : execle("/usr/bin/nproc", "nproc", NULL, (char *[]){NULL})) < 0)
            return 1;
        if (!strcmp(line, "masks\n"))
#pragma omp parallel for ordered schedule(static, 1) private(set)
            for (int thread = 0; thread < 2; thread++)
#pragma omp ordered
                printf(thread ? "%d\n" : "%d ", syscall(SYS_sched_getaffinity, 0, sizeof set, &set) > 0 ? *(int *)&set : 0);
        if (!strcmp(line, "pthreads\n") && !pthread_create(&(pthread_t){0}, NULL, spin, NULL))
            spin(NULL);
        if (!strcmp(line, "leave\n"))
            pthread_exit(NULL);
        if (!strcmp(line, "sleep\n"))
            sleep(100);
        sched_getaffinity(0, sizeof set, &set);
        if (!strcmp(line, "look\n"))
            printf("%d %a %d %d\n", team, sum, omp_get_num_procs(), CPU_COUNT(&set));
    }
}
