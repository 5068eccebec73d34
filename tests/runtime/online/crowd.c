/* Threads and forked children use one tuner at once. Ends with status 1 if a value is ever out of its range. */
#include <pace_tune.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct pace_parameter parameters[] = {PACE_AMOUNT("block", 3, 900, 10), PACE_CHOICE("way", 4)};
static struct pace_tuner tuner = PACE_TUNER("crowd", parameters);

static void *work(void *calls) {
    for (long call = 0; call < (long)calls; call++) {
        struct pace_trial trial;
        /* More classes of sizes than a tuner has room for. */
        pace_begin(&tuner, &trial, 1L << call % 40, 1 + call % 3);
        if (trial.value[0] < 3 || trial.value[0] > 900 || trial.value[1] < 0 || trial.value[1] > 3)
            exit(1);
        pace_end(&trial);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[3];
    int status, failed = 0;
    for (int n = 0; n < 3; n++)
        pthread_create(&threads[n], NULL, work, (void *)10000);
    for (int n = 0; n < (argc > 1 ? atoi(argv[1]) : 0); n++) {
        if (!fork())
            exit(work((void *)500) != NULL);
        failed |= wait(&status) < 0 || status;
    }
    for (int n = 0; n < 3; n++)
        pthread_join(threads[n], NULL);
    return failed;
}
