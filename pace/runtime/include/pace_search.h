/* The online search, for one class of problem sizes. It reads no clock and no file: it is told what each sample cost.

   It moves one parameter at a time for as long as that pays, by factors of 4, then 2, then 1.4. Then it settles, and
   watches for costs to drift. */
#ifndef PACE_SEARCH_H
#define PACE_SEARCH_H

enum { pace_rt_most_parameters = 12, pace_rt_most_choices = 32, pace_rt_classes = 64, pace_rt_passes = 3 };

/* `pace_rt_grain` is an amount that stays a power of two: the time steps in a tile. */
enum { pace_rt_amount, pace_rt_grain, pace_rt_choice, pace_rt_team };

struct pace_parameter {
    const char *name;
    int kind;
    /* Values are multiples of `step`. */
    long long least, most, start, step;
    /* A bit for each code version that reads it, or 0 if all do. The last parameter chooses the version. */
    unsigned versions;
    /* Which of the problem's sizes it need not exceed, counted from 1; or 0. */
    int size;
};

/* Stored as it is. Costs are nanoseconds for a unit of work. */
struct pace_rt_class {
    unsigned long long key;
    long long best[pace_rt_most_parameters], trying[pace_rt_most_parameters], sizes[4];
    /* Counts the changes of `trying`, so that a call that began before one is not taken for a sample after it. */
    long long epoch;
    long long calls, untimed, threads;
    double cost, least_cost;
    /* The sample that is being gathered, and those before it that were disturbed. */
    double time, work, lost, discarded_time, discarded_work;
    /* A bit for each choice that was far worse. */
    unsigned dropped[pace_rt_most_parameters];
    /* Where the search stands. At parameter -1 it measures `best`, as it also does at -2, before its first pass. */
    int pass, parameter, move, last_parameter;
    int has_gained, has_changed, repeats, discards, strikes, patience, windows;
    int is_settled, is_noisy, is_used, wants_efficiency, original_is_due, original_was_tried;
};

struct pace_rt_space {
    const struct pace_parameter *parameters;
    int count;
    /* The version that is the original nest, or 0; and after how many calls a trial of it is affordable. */
    int original;
    long long original_after;
    /* 1 if the start is a model's choice, from which the longest moves would only waste calls. */
    int first_pass;
};

static __inline__ long long pace_rt_most(const struct pace_parameter *parameter, const struct pace_rt_class *state)
{
    return parameter->kind == pace_rt_team ? state->threads : parameter->most;
}

/* The nearest value that the parameter may take. Whatever reaches a program passes through here. */
static __inline__ long long pace_rt_fit(const struct pace_parameter *parameter, long long most, long long value)
{
    long long step = parameter->step > 1 ? parameter->step : 1;
    if (value > parameter->least && value < most)
        value = parameter->kind == pace_rt_grain ? 1LL << (63 - __builtin_clzll((unsigned long long)value))
                                                 : value - value % step + (value % step >= (step + 1) / 2 ? step : 0);
    return value >= most ? most : value <= parameter->least ? parameter->least : value;
}

static __inline__ int pace_rt_is_active(const struct pace_rt_space *space, const long long *values, int number)
{
    unsigned versions = space->parameters[number].versions;
    return !versions || (versions >> (values[space->count - 1] & 31) & 1);
}

static __inline__ int pace_rt_moves(const struct pace_parameter *parameter)
{
    if (parameter->kind != pace_rt_choice)
        return parameter->kind == pace_rt_team ? 8 : 2;
    return parameter->most < pace_rt_most_choices ? (int)parameter->most + 1 : pace_rt_most_choices;
}

/* Move 0 goes up, and move 1 down. Later ones halve a team again: on crowded cores, half of it may be as bad. */
static __inline__ long long pace_rt_moved(const struct pace_parameter *parameter, const struct pace_rt_class *state)
{
    long long from = state->best[state->parameter], most = pace_rt_most(parameter, state), to;
    long long size = parameter->size ? state->sizes[parameter->size - 1] : most;
    long long step = parameter->step > 1 ? parameter->step : 1;
    double factor = state->pass == 0 && parameter->kind != pace_rt_team ? 4 : state->pass < 2 ? 2 : 1.4;
    if (parameter->kind == pace_rt_grain && state->pass == 2)
        factor = 2;
    if (state->move == 0) {
        to = (double)from * factor < (double)most ? (long long)((double)from * factor) : most;
        /* A skewed loop is longer than its size, but seldom by much. */
        to = parameter->size && to > size + size / 4 ? size + size / 4 : to;
        return from >= size ? from : pace_rt_fit(parameter, most, to - from > step ? to : from + step);
    }
    /* All values beyond the size do about the same, so the way down starts there. */
    to = (long long)((double)(from < size ? from : size) / factor) >> (state->move - 1);
    return pace_rt_fit(parameter, most, from - to > step ? to : from - step);
}

/* Sets `trying` by the move at hand. Zero if that leads nowhere new. */
static __inline__ int pace_rt_propose(const struct pace_rt_space *space, struct pace_rt_class *state)
{
    const struct pace_parameter *parameter = &space->parameters[state->parameter];
    long long value = state->move;
    if (!pace_rt_is_active(space, state->best, state->parameter))
        return 0;
    if (parameter->kind != pace_rt_choice)
        value = pace_rt_moved(parameter, state);
    else if (state->dropped[state->parameter] >> value & 1)
        return 0;
    else if (space->original && state->parameter == space->count - 1 && value == space->original) {
        if (!state->original_is_due)
            return 0;
        state->original_was_tried = 1;
    }
    if (value == state->best[state->parameter])
        return 0;
    state->trying[state->parameter] = value;
    return 1;
}

static __inline__ void pace_rt_start_sample(struct pace_rt_class *state)
{
    __builtin_memcpy(state->trying, state->best, sizeof state->best);
    state->time = state->work = state->lost = state->discarded_time = state->discarded_work = 0;
    state->discards = 0;
    state->epoch++;
}

static __inline__ void pace_rt_search(const struct pace_rt_space *space, struct pace_rt_class *state, int pass)
{
    pace_rt_start_sample(state);
    __builtin_memset(state->dropped, 0, sizeof state->dropped);
    state->pass = pass;
    state->parameter = -2;
    state->last_parameter = space->count - 1;
    state->is_settled = state->has_changed = state->repeats = state->strikes = 0;
    state->cost = state->least_cost = 0;
}

/* Goes on from the move at hand to the next that is worth a sample. */
static __inline__ void pace_rt_advance(const struct pace_rt_space *space, struct pace_rt_class *state)
{
    pace_rt_start_sample(state);
    for (; state->parameter <= state->last_parameter; state->parameter++, state->move = state->has_gained = 0)
        for (; state->move < pace_rt_moves(&space->parameters[state->parameter]); state->move++) {
            if (pace_rt_propose(space, state))
                return;
            if (state->has_gained)
                break;
        }
    /* Parameters depend on one another, so a middle pass that gained is made once more. */
    if (state->pass != 1 || !state->has_changed || state->repeats++)
        state->pass++;
    state->has_changed = state->windows = 0;
    state->parameter = -1;
    state->is_settled = state->pass >= pace_rt_passes;
}

static __inline__ int pace_rt_is_better(const struct pace_rt_space *space, const struct pace_rt_class *state,
                                        double cost)
{
    if (state->wants_efficiency && space->parameters[state->parameter].kind == pace_rt_team) {
        if (state->trying[state->parameter] < state->best[state->parameter])
            return cost <= 1.05 * state->least_cost;
        return state->cost > 1.05 * cost;
    }
    return cost < 0.98 * state->cost;
}

static __inline__ void pace_rt_judge(const struct pace_rt_space *space, struct pace_rt_class *state, double cost)
{
    const struct pace_parameter *parameter;
    if (state->parameter < 0) {
        /* Noise only adds to a time, but one lucky sample must not rule for ever. */
        double bound = state->pass && state->parameter == -1 ? 1.05 * state->cost : state->cost;
        state->cost = bound > 0 && bound < cost && !state->is_noisy ? bound : cost;
        if (state->least_cost <= 0 || state->cost < state->least_cost)
            state->least_cost = state->cost;
        state->move = state->has_gained = 0;
        if (++state->parameter < 0)
            pace_rt_start_sample(state);
        else
            pace_rt_advance(space, state);
        return;
    }
    parameter = &space->parameters[state->parameter];
    if (pace_rt_is_better(space, state, cost)) {
        __builtin_memcpy(state->best, state->trying, sizeof state->best);
        state->cost = cost;
        state->least_cost = cost < state->least_cost ? cost : state->least_cost;
        state->has_changed = 1;
        state->has_gained = parameter->kind != pace_rt_choice;
        state->move = state->has_gained ? state->move > 0 : state->move + 1;
    } else if (parameter->kind == pace_rt_choice)
        state->dropped[state->parameter] |= (unsigned)(cost > 1.15 * state->cost) << state->move++;
    else if (state->has_gained || (state->move && (cost > 1.1 * state->cost || state->trying[state->parameter] == 1)))
        state->move = pace_rt_moves(parameter);
    else
        state->move++;
    pace_rt_advance(space, state);
}

/* The nanoseconds that make a sample. Threads and noise need longer ones, which span the scheduler's time slices. */
static __inline__ double pace_rt_sample_time(const struct pace_rt_class *state)
{
    return state->is_settled || state->is_noisy ? 24e6 : state->threads > 1 ? 8e6 : 2e5;
}

/* A sample that lost time to other processes or to page faults is taken again, unless the loss cannot change the
   verdict. If that happens three times, the loss is the rule here, and counts. */
static __inline__ void pace_rt_weigh(const struct pace_rt_space *space, struct pace_rt_class *state)
{
    double cost = state->time / state->work, undisturbed = (state->time - state->lost) / state->work;
    int is_clear = state->parameter >= 0 && (cost < 0.98 * state->cost || undisturbed > 1.1 * state->cost);
    if (state->lost <= 0.03 * state->time)
        state->is_noisy = 0;
    else if (!state->is_noisy && !is_clear) {
        state->discarded_time += state->time;
        state->discarded_work += state->work;
        state->time = state->work = state->lost = 0;
        if (++state->discards < 3)
            return;
        state->is_noisy = 1;
        cost = state->discarded_time / state->discarded_work;
    }
    pace_rt_judge(space, state, cost);
}

/* Tries other values of one parameter, against the cost that was just seen. */
static __inline__ void pace_rt_recheck(const struct pace_rt_space *space, struct pace_rt_class *state, int number,
                                       double cost)
{
    state->cost = state->least_cost = cost;
    state->pass = pace_rt_passes - 1;
    state->parameter = state->last_parameter = number;
    state->move = state->has_gained = state->is_settled = 0;
    pace_rt_advance(space, state);
}

/* Counts the samples in a row whose cost is far from the usual one, and returns whether they make a drift. */
static __inline__ int pace_rt_drifts(double cost, double usual, int *strikes, int patience)
{
    *strikes = cost > 1.35 * usual || cost < 0.7 * usual ? *strikes + 1 : 0;
    return *strikes >= 3 + patience;
}

static __inline__ void pace_rt_watch(const struct pace_rt_space *space, struct pace_rt_class *state)
{
    double cost = state->time / state->work;
    int number;
    pace_rt_start_sample(state);
    if (pace_rt_drifts(cost, state->cost, &state->strikes, state->patience)) {
        /* Costs that never stay put, as when they depend on the data, must not keep the search going. */
        state->patience = state->patience < 100 ? 2 * state->patience + 1 : state->patience;
        pace_rt_search(space, state, 1);
        return;
    }
    if (state->strikes || ++state->windows < 10)
        return;
    state->patience -= state->patience && state->windows % 10 == 0;
    if (state->original_is_due && !state->original_was_tried) {
        state->original_was_tried = 1;
        pace_rt_recheck(space, state, space->count - 1, cost);
    } else if (state->windows >= 100) {
        state->windows = 10;
        /* Nothing drifts when a core that was given up comes free. */
        for (number = 0; number < space->count; number++)
            if (space->parameters[number].kind == pace_rt_team && state->best[number] < state->threads) {
                pace_rt_recheck(space, state, number, cost);
                break;
            }
    }
}

/* Takes one timed call of `trying`. */
static __inline__ void pace_rt_record(const struct pace_rt_space *space, struct pace_rt_class *state, double time,
                                      double work, double lost)
{
    state->time += time;
    state->work += work;
    state->lost += lost;
    if (state->time < pace_rt_sample_time(state))
        return;
    if (state->is_settled)
        pace_rt_watch(space, state);
    else
        pace_rt_weigh(space, state);
}

#endif
