/* Online tuning: finds a call's class of sizes, hands out values, and times the call for the search.

   A tuner's lock is held only for bookkeeping, and nobody waits for it for long: a call that cannot have it runs
   untimed. So threads, signal handlers and forks cannot deadlock here. */
#ifndef PACE_ONLINE_H
#define PACE_ONLINE_H
#include "pace_store.h"

/* A long call is cut into stretches of time steps, which end before multiples of this. */
enum { pace_rt_least_steps = 32 };

struct pace_rt_memory {
    struct pace_tuner *next;
    struct pace_rt_class *latest;
    int logs, is_frozen, wants_efficiency, has_news, sample_count;
    char path[pace_rt_path_bytes];
    struct pace_rt_store store;
    /* The first that this process took. */
    struct pace_rt_sample samples[pace_rt_most_samples];
};

struct pace_tuner {
    const char *name;
    struct pace_rt_space space;
    int lock;
    struct pace_rt_memory *memory;
    /* One more than each value that was last known as the best, for calls that cannot have the lock. */
    long long recent[pace_rt_most_parameters];
};

struct pace_trial {
    long long value[pace_rt_most_parameters];
    /* Null unless the call is being timed. */
    struct pace_rt_class *state;
    struct pace_tuner *tuner;
    long long epoch, start, thread_time, faults, preemptions, threads;
    double work, wanted_work;
    int is_exploring;
};

static struct pace_tuner *pace_rt_tuners;

static __inline__ int pace_rt_lock(struct pace_tuner *tuner)
{
    int tries;
    for (tries = 0; tries < 500; tries++)
        if (!__atomic_load_n(&tuner->lock, pace_rt_relaxed) && !__atomic_exchange_n(&tuner->lock, 1, pace_rt_acquire))
            return 1;
    return 0;
}

static __inline__ void pace_rt_unlock(struct pace_tuner *tuner)
{
    __atomic_store_n(&tuner->lock, 0, pace_rt_release);
}

/* A tuner that another thread held at the fork may be half changed, so the child starts it anew. */
static __inline__ void pace_rt_after_fork(void)
{
    struct pace_tuner *tuner;
    for (tuner = pace_rt_tuners; tuner; tuner = tuner->memory->next) {
        if (tuner->lock)
            __builtin_memset(tuner->memory->store.classes, 0, sizeof tuner->memory->store.classes);
        tuner->lock = tuner->memory->has_news = 0;
    }
}

/* Keeps searches that are under way, so that short runs add up. The lock stays taken: other threads may still call. */
__attribute__((__destructor__)) static void pace_rt_finish(void)
{
    struct pace_tuner *tuner;
    int saved = *pace_rt_errno();
    for (tuner = __atomic_load_n(&pace_rt_tuners, pace_rt_acquire); tuner; tuner = tuner->memory->next)
        if (pace_rt_lock(tuner) && tuner->memory->has_news) {
            pace_rt_save(tuner->memory->path, &tuner->memory->store);
            pace_rt_save_samples(tuner->name, &tuner->space, tuner->memory->samples, tuner->memory->sample_count);
        }
    *pace_rt_errno() = saved;
}

__attribute__((__noinline__, __unused__)) static void pace_rt_wake(struct pace_tuner *tuner)
{
    const char *mode = pace_rt_variable("PACE_ONLINE");
    int saved = *pace_rt_errno(), number;
    struct pace_rt_memory *memory = (struct pace_rt_memory *)__builtin_calloc(1, sizeof *memory);
    if (memory) {
        unsigned long long identity = pace_rt_identity(tuner->name, &tuner->space);
        memory->logs = mode && __builtin_strstr(mode, "log");
        memory->is_frozen = mode && __builtin_strstr(mode, "frozen");
        memory->wants_efficiency = mode && __builtin_strstr(mode, "efficiency");
        memory->latest = memory->store.classes;
        pace_rt_locate(memory->path, "online", identity);
        pace_rt_load(memory->path, identity, &memory->store);
        memory->store.identity = identity;
        for (number = 0; number < pace_rt_classes; number++)
            if (!pace_rt_is_sound(&tuner->space, &memory->store.classes[number]))
                __builtin_memset(&memory->store.classes[number], 0, sizeof *memory->store.classes);
        tuner->memory = memory;
        while (!__atomic_compare_exchange_n(&pace_rt_tuners, &memory->next, tuner, 0, pace_rt_ordered,
                                            pace_rt_acquire))
            continue;
        if (!memory->next)
            pace_rt_at_fork(0, 0, pace_rt_after_fork);
    }
    *pace_rt_errno() = saved;
}

static __inline__ void pace_rt_log(const struct pace_tuner *tuner, const struct pace_rt_class *state, const char *event)
{
    char line[512];
    int number, used = 0;
    if (!tuner->memory->logs)
        return;
    line[0] = 0;
    for (number = 0; number < tuner->space.count; number++)
        if (pace_rt_is_active(&tuner->space, state->best, number) && used < (int)sizeof line - 64)
            used += __builtin_snprintf(line + used, 64, " %.40s=%lld", tuner->space.parameters[number].name,
                                       state->best[number]);
    pace_rt_say(2, "pace: %.*s %s at call %lld:%s\n", (int)__builtin_strcspn(tuner->name, "\n"), tuner->name, event,
                state->calls, line);
}

/* A key has a byte for each size's magnitude, and above those the threads and the way of tuning. */
static __inline__ int pace_rt_distance(unsigned long long one, unsigned long long other)
{
    int distance = 0, shift;
    for (shift = 0; shift < 32; shift += 8)
        distance += __builtin_abs((int)(one >> shift & 255) - (int)(other >> shift & 255));
    return distance;
}

static __inline__ int pace_rt_is_kin(const struct pace_rt_class *known, unsigned long long key)
{
    return known->key >> 32 == key >> 32 && known->key != key && known->is_settled;
}

/* Choices come from the nearest settled class. Amounts are a mean, weighted by nearness, over the classes that chose
   the same version. Returns the nearest's distance, or 0 if there is none. */
static __inline__ int pace_rt_interpolate(const struct pace_tuner *tuner, unsigned long long key, long long *values)
{
    const struct pace_rt_class *classes = tuner->memory->store.classes, *nearest = 0, *known;
    int number, last = tuner->space.count - 1;
    for (known = classes; known < classes + pace_rt_classes; known++)
        if (pace_rt_is_kin(known, key) &&
            (!nearest || pace_rt_distance(known->key, key) < pace_rt_distance(nearest->key, key)))
            nearest = known;
    for (number = 0; number <= last; number++) {
        const struct pace_parameter *parameter = &tuner->space.parameters[number];
        double sum = 0, weights = 0;
        values[number] = nearest ? nearest->best[number] : parameter->start;
        if (!nearest || parameter->kind == pace_rt_choice)
            continue;
        for (known = classes; known < classes + pace_rt_classes; known++)
            if (pace_rt_is_kin(known, key) && (!parameter->versions || known->best[last] == nearest->best[last])) {
                double distance = pace_rt_distance(known->key, key);
                sum += (double)known->best[number] / (distance * distance);
                weights += 1 / (distance * distance);
            }
        if (weights > 0)
            values[number] = (long long)(sum / weights + 0.5);
    }
    return nearest ? pace_rt_distance(nearest->key, key) : 0;
}

/* Null if this process already uses every class. */
__attribute__((__noinline__, __unused__))
static struct pace_rt_class *pace_rt_find(struct pace_tuner *tuner, unsigned long long key, long long threads)
{
    struct pace_rt_class *classes = tuner->memory->store.classes, *state, *spare = 0;
    long long values[pace_rt_most_parameters];
    int saved = *pace_rt_errno(), distance, number;
    for (state = classes; state < classes + pace_rt_classes && state->key != key; state++)
        if (!state->is_used && (!spare || state->calls < spare->calls))
            spare = state;
    if (state < classes + pace_rt_classes) {
        if (!state->is_used) {
            /* Cores that were busy in the last run are soon tried again. */
            state->windows = 96;
            pace_rt_log(tuner, state, state->is_settled ? "starts tuned" : "resumes");
        }
    } else if ((state = spare)) {
        distance = pace_rt_interpolate(tuner, key, values);
        __builtin_memset(state, 0, sizeof *state);
        state->key = key;
        state->threads = threads;
        state->wants_efficiency = tuner->memory->wants_efficiency;
        for (number = 0; number < tuner->space.count; number++) {
            const struct pace_parameter *parameter = &tuner->space.parameters[number];
            state->best[number] = pace_rt_fit(parameter, pace_rt_most(parameter, state), values[number]);
        }
        pace_rt_search(&tuner->space, state, !distance ? tuner->space.first_pass : distance > 3 ? 1 : 2);
        pace_rt_log(tuner, state, distance ? "starts from nearby sizes" : "starts");
    }
    if (state) {
        state->is_used = 1;
        tuner->memory->latest = state;
    }
    *pace_rt_errno() = saved;
    return state;
}

static __inline__ void pace_rt_disturbances(const struct pace_trial *trial, long long *faults, long long *preemptions)
{
    struct pace_rt_usage usage;
    __builtin_memset(&usage, 0, sizeof usage);
    pace_rt_get_usage(trial->threads == 1, &usage); /* This thread, or the whole process. */
    *faults = usage.minor_faults + usage.major_faults;
    *preemptions = usage.preemptions;
}

/* With the lock. Hands out values, and says whether to time the call. */
static __inline__ struct pace_rt_class *pace_rt_enrol(struct pace_tuner *tuner, struct pace_trial *trial,
                                                      const long long *sizes, int in_steps)
{
    struct pace_rt_memory *memory = tuner->memory;
    struct pace_rt_class *state = memory->latest;
    unsigned long long key = (unsigned long long)(trial->threads << 2 | in_steps << 1 | memory->wants_efficiency);
    int number;
    for (number = 0; number < 4; number++)
        key = key << 8 | (unsigned)pace_rt_magnitude(sizes[number]);
    if ((state->key != key || !state->is_used) && !(state = pace_rt_find(tuner, key, trial->threads))) {
        pace_rt_interpolate(tuner, key, trial->value);
        return 0;
    }
    for (number = 0; number < tuner->space.count; number++) {
        trial->value[number] = (memory->is_frozen ? state->best : state->trying)[number];
        __atomic_store_n(&tuner->recent[number], state->best[number] + 1, pace_rt_relaxed);
    }
    state->calls++;
    trial->wanted_work = state->cost > 0 ? pace_rt_sample_time(state) / state->cost : 0;
    if (memory->is_frozen || (state->untimed > 0 && state->untimed--))
        return 0;
    __builtin_memcpy(state->sizes, sizes, sizeof state->sizes);
    state->original_is_due = tuner->space.original && !in_steps && state->calls > tuner->space.original_after;
    trial->is_exploring = !state->is_settled;
    trial->epoch = state->epoch;
    return state;
}

__attribute__((__noinline__, __unused__))
static void pace_rt_choose(struct pace_tuner *tuner, struct pace_trial *trial, long long threads,
                           const long long *sizes, int in_steps)
{
    int number, has_values = 0;
    trial->tuner = tuner;
    trial->state = 0;
    trial->threads = threads < 1 ? 1 : threads < 1 << 20 ? threads : 1 << 20;
    trial->wanted_work = 0;
    if (pace_rt_lock(tuner)) {
        if (!tuner->memory)
            pace_rt_wake(tuner);
        if ((has_values = tuner->memory != 0))
            trial->state = pace_rt_enrol(tuner, trial, sizes, in_steps);
        pace_rt_unlock(tuner);
    }
    for (number = 0; number < tuner->space.count; number++) {
        const struct pace_parameter *parameter = &tuner->space.parameters[number];
        long long recent = __atomic_load_n(&tuner->recent[number], pace_rt_relaxed);
        long long value = has_values ? trial->value[number] : recent ? recent - 1 : parameter->start;
        long long most = parameter->kind == pace_rt_team ? trial->threads : parameter->most;
        trial->value[number] = pace_rt_fit(parameter, most, value);
    }
    /* The original cannot take over in the middle of a call. */
    if (in_steps && tuner->space.original && trial->value[tuner->space.count - 1] == tuner->space.original)
        trial->value[tuner->space.count - 1] = 0;
    for (trial->work = 1, number = 0; number < 4; number++)
        trial->work *= sizes[number] > 1 ? (double)sizes[number] : 1;
    if (!trial->state)
        return;
    if (trial->is_exploring) {
        pace_rt_disturbances(trial, &trial->faults, &trial->preemptions);
        trial->thread_time = pace_rt_now(pace_rt_thread_clock);
    }
    trial->start = pace_rt_now(pace_rt_wall_clock);
}

/* A thread that waits for its team is off its core too, so for teams the preemptions are counted instead. */
static __inline__ double pace_rt_lost(const struct pace_trial *trial, long long time)
{
    long long away = time - (pace_rt_now(pace_rt_thread_clock) - trial->thread_time), faults, preemptions;
    pace_rt_disturbances(trial, &faults, &preemptions);
    if (trial->threads > 1)
        away = 200000 * (preemptions - trial->preemptions);
    return (double)(away > 0 ? away : 0) + 1000.0 * (double)(faults - trial->faults);
}

/* Keeps the sample that this call completes, if nothing disturbed it. Only pace-cc's tuners have an original. */
static __inline__ void pace_rt_remember(const struct pace_trial *trial, const struct pace_rt_class *state, double time,
                                        double lost)
{
    struct pace_rt_memory *memory = trial->tuner->memory;
    struct pace_rt_sample *sample = memory->samples + memory->sample_count;
    time += state->time;
    if (!trial->tuner->space.original || state->is_settled || state->threads > 1 || time < pace_rt_sample_time(state) ||
        lost + state->lost > 0.03 * time || memory->sample_count == pace_rt_most_samples)
        return;
    __builtin_memcpy(sample->sizes, state->sizes, sizeof sample->sizes);
    __builtin_memcpy(sample->values, state->trying, sizeof sample->values);
    sample->cost = time / (state->work + trial->work);
    memory->sample_count++;
}

__attribute__((__noinline__, __unused__)) static void pace_rt_account(struct pace_trial *trial)
{
    struct pace_tuner *tuner = trial->tuner;
    struct pace_rt_class *state = trial->state;
    long long time = pace_rt_now(pace_rt_wall_clock) - trial->start;
    int saved = *pace_rt_errno(), was_settled;
    double lost = trial->is_exploring ? pace_rt_lost(trial, time) : 0;
    trial->state = 0;
    if (!pace_rt_lock(tuner))
        return;
    if (state->epoch == trial->epoch && state->is_used) {
        was_settled = state->is_settled;
        pace_rt_remember(trial, state, (double)time, lost);
        pace_rt_record(&tuner->space, state, (double)time, trial->work, lost);
        /* Reading the clock must stay cheap beside short calls. */
        state->untimed = state->is_settled ? 50000 / (time + 200) : 0;
        tuner->memory->has_news |= !state->is_settled;
        if (state->is_settled && !was_settled) {
            pace_rt_log(tuner, state, "settles");
            pace_rt_save(tuner->memory->path, &tuner->memory->store);
        } else if (was_settled && state->parameter == -2)
            pace_rt_log(tuner, state, "drifts");
    }
    pace_rt_unlock(tuner);
    *pace_rt_errno() = saved;
}

static __inline__ void pace_end(struct pace_trial *trial)
{
    if (trial->state)
        pace_rt_account(trial);
}

/* The rest is for generated code, whose pointers have no types. */

static __inline__ long long pace_rt_value(void *trial, int number)
{
    return ((struct pace_trial *)trial)->value[number];
}

static __inline__ void pace_rt_stop(void *trial)
{
    pace_end((struct pace_trial *)trial);
}

static __inline__ void pace_rt_start(void *tuner, void *trial, long long threads, long long a, long long b,
                                     long long c, long long d)
{
    long long sizes[4];
    sizes[0] = a, sizes[1] = b, sizes[2] = c, sizes[3] = d;
    pace_rt_choose((struct pace_tuner *)tuner, (struct pace_trial *)trial, threads, sizes, 0);
}

/* Starts a trial of the time steps from `next` on, out of `first` to `last`. Returns the last step of the trial. */
static __inline__ long long pace_rt_stretch(void *tuner, void *trial, long long threads, long long first,
                                            long long next, long long last, long long b, long long c, long long d)
{
    struct pace_trial *own = (struct pace_trial *)trial;
    const struct pace_rt_space *space = &((struct pace_tuner *)tuner)->space;
    long long sizes[4], grain = pace_rt_least_steps, end;
    int in_steps = last - first + 1 >= 8 * pace_rt_least_steps, number;
    double step_work, steps;
    sizes[0] = in_steps ? 8 * pace_rt_least_steps : last - first + 1, sizes[1] = b, sizes[2] = c, sizes[3] = d;
    pace_rt_choose((struct pace_tuner *)tuner, own, threads, sizes, in_steps);
    if (!in_steps)
        return last;
    for (number = 0; number < space->count; number++)
        if (space->parameters[number].kind == pace_rt_grain && own->value[number] > grain)
            grain = own->value[number];
    step_work = own->work / (double)sizes[0];
    steps = own->wanted_work / step_work;
    end = (next + (steps < 1e9 ? (long long)steps : 1000000000)) | (grain - 1);
    end = end < last ? end : last;
    own->work = step_work * (double)(end - next + 1);
    /* A part of a tile would make its size look bad. */
    if (end - next + 1 < grain)
        own->state = 0;
    return end;
}

/* For the next parallel loops: OpenMP's static (0), dynamic (1) or guided (2) schedule. Returns the old one. */
static __inline__ long long pace_rt_schedule(long long kind, long long chunk)
{
    extern void pace_rt_get_schedule(int *, int *) __asm__("omp_get_schedule");
    extern void pace_rt_set_schedule(int, int) __asm__("omp_set_schedule");
    int before[2];
    pace_rt_get_schedule(&before[0], &before[1]);
    pace_rt_set_schedule((int)kind + 1, kind ? (int)chunk : 0);
    return (long long)((unsigned long long)(unsigned)before[0] << 32 | (unsigned)before[1]);
}

static __inline__ void pace_rt_restore_schedule(long long before)
{
    extern void pace_rt_set_schedule(int, int) __asm__("omp_set_schedule");
    pace_rt_set_schedule((int)((unsigned long long)before >> 32), (int)(before & 0x7fffffff));
}

#endif
