/* Things that programs do and that a preloaded library could disturb: `habits HABIT PLUGIN OTHER`.

   The program itself links to no OpenMP runtime. Where it is a job, it first waits until it has been bound. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned) __attribute__((weak));
static char **words;
static int (*count)(void);

static int call(void *library, const char *name)
{
    return ((int (*)(void))dlsym(library, name))();
}

static int real_cores(void)
{
    cpu_set_t set = {{0}};
    syscall(SYS_sched_getaffinity, 0, sizeof set, &set);
    return CPU_COUNT(&set);
}

static void get_bound(void)
{
    count = dlsym(dlopen(words[2], RTLD_NOW), "count");
    do
        count();
    while (getenv("PACE_RUN") && real_cores() > 1);
}

static void *print_count(void *unused)
{
    printf("%d\n", call(dlopen(words[2], RTLD_NOW), "count"));
    return unused;
}

static void *fork_and_return(void *unused)
{
    /* The runtime ends its threads with the one that leads them. */
    if (!fork())
        return print_count(unused);
    wait(NULL);
    return unused;
}

static void *print_core(void *unused)
{
    for (int turn = 0; turn < 20; turn++)
        count(), usleep(5000);
    printf("%d\n", sched_getcpu());
    return unused;
}

static void on_thread(void *(*routine)(void *), pthread_attr_t *attributes)
{
    pthread_t thread;
    pthread_create(&thread, attributes, routine, NULL);
    pthread_join(thread, NULL);
}

static void greet(void *unused)
{
    (void)unused;
    puts("ran");
}

static int is(const char *habit)
{
    return !strcmp(words[1], habit);
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    cpu_set_t allowed, one;
    pid_t child;
    (void)argc;
    words = argv;
    setbuf(stdout, NULL);
    pthread_attr_init(&attributes);
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (is("runtimes"))
        for (int turn = 0; turn < 4; turn++)
            printf("%d\n", call(dlopen(argv[2 + turn % 2], RTLD_NOW), "count"));
    for (int turn = 0; turn < 2 && is("reload"); turn++) {
        void *library = dlopen(argv[2], RTLD_NOW);
        printf("%d\n", call(library, "count"));
        /* The runtime's threads would not survive its unloading. */
        dlopen("libgomp.so.1", RTLD_NOW);
        dlclose(library);
    }
    if (is("weak"))
        GOMP_parallel ? GOMP_parallel(greet, NULL, 1, 0) : greet(NULL);
    if (is("stack") && !pthread_attr_setstacksize(&attributes, 32768 > PTHREAD_STACK_MIN ? 32768 : PTHREAD_STACK_MIN))
        on_thread(print_count, &attributes);
    if (is("fork") && dlopen(argv[2], RTLD_NOW))
        on_thread(fork_and_return, NULL);
    if (is("flags")) {
        get_bound();
        printf("%d\n", fetestexcept(FE_ALL_EXCEPT));
    }
    if (is("late")) {
        get_bound();
        printf("%d\n", call(dlopen(argv[3], RTLD_NOW), "omp_get_max_threads"));
    }
    if (is("pthread_exit")) {
        setvbuf(stdout, malloc(BUFSIZ), _IOFBF, BUFSIZ);
        print_count(NULL);
        pthread_exit(NULL);
    }
    if (is("spawn")) {
        char *command[] = {"nproc", NULL};
        get_bound();
        /* These children have no library that could mend their masks. */
        if (!posix_spawnp(&child, "nproc", NULL, NULL, command, command + 1))
            wait(NULL);
        get_bound();
        if (!vfork())
            _exit(execle("/usr/bin/nproc", "nproc", NULL, command + 1));
        wait(NULL);
        get_bound();
        execlp("nproc", "nproc", NULL);
    }
    if (is("child") || is("attribute"))
        get_bound();
    for (int core = 0; core < CPU_SETSIZE; core++) {
        char number[12], *command[] = {"taskset", "-c", number, "nproc", NULL};
        snprintf(number, sizeof number, "%d", core);
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        if (is("child") && CPU_ISSET(core, &allowed) && !posix_spawnp(&child, "taskset", NULL, NULL, command, environ))
            wait(NULL);
        if (is("attribute") && CPU_ISSET(core, &allowed) && !pthread_attr_setaffinity_np(&attributes, sizeof one, &one))
            on_thread(print_core, &attributes);
    }
}
