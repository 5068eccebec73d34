/* Code that neither cancels nor traps must not start to once it is tuned. */
#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <pace_tune.h>
#include <pthread.h>
#include <stdio.h>

#include "../clock.h"

static const struct pace_parameter parameters[] = {PACE_AMOUNT("block", 1, 4096, 64), PACE_CHOICE("way", 3)};
static struct pace_tuner tuner = PACE_TUNER("bystander", parameters);
static int calls;

static void *work(void *unused) {
    pthread_cancel(pthread_self());
    feclearexcept(FE_ALL_EXCEPT);
    for (errno = EDOM; calls < 400 && errno == EDOM && !fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT); calls++) {
        struct pace_trial trial;
        pace_begin(&tuner, &trial, 1000 << calls / 100, 1);
        wall_ns += 1000000 + 1000 * trial.value[0];
        pace_end(&trial);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    printf("%d\n", calls);
    return 0;
}
