/* Lets a program tune parameters of its own as it runs. docs/online.md is the manual.

   The interface is the four macros below, pace_begin, pace_end, and the member `value` of struct pace_trial.
   Everything else in these headers may change. */
#ifndef PACE_TUNE_H
#define PACE_TUNE_H
#ifdef __cplusplus
#error "pace_tune.h is for C"
#endif
/* Keeps pace-cc and the program's warning flags off the runtime's own code. */
#pragma GCC system_header
#include "pace_online.h"

/* A whole number from `least` to `most`, 0 or more, whose cost changes smoothly. */
#define PACE_AMOUNT(name, least, most, start) {name, pace_rt_amount, least, most, start, 1, 0, 0}

/* One of `count` alternatives, at most 32, numbered from 0. */
#define PACE_CHOICE(name, count) {name, pace_rt_choice, 0, (count) - 1, 0, 1, 0, 0}

/* From 1 to the `threads` of pace_begin. */
#define PACE_THREADS(name) {name, pace_rt_team, 1, 1 << 20, 1 << 20, 1, 0, 0}

/* Initializes a static struct pace_tuner for an array of 1 to 12 parameters. More do not compile. */
#define PACE_TUNER(name, parameters) \
    {name, \
     {parameters, \
      (int)sizeof(char[sizeof(parameters) / sizeof *(parameters) <= pace_rt_most_parameters \
                           ? (int)(sizeof(parameters) / sizeof *(parameters)) \
                           : -1]), \
      0, 0, 0}, \
     0, 0, {0}}

/* Fills trial->value. `size` is the amount of work, and `threads` the most that the call may use. */
static __inline__ void pace_begin(struct pace_tuner *tuner, struct pace_trial *trial, long long size, int threads)
{
    pace_rt_start(tuner, trial, threads, size, 1, 1, 1);
}

#endif
