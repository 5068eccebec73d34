/* This file predicts the job's speed on each number of cores from the costs of its regions. */
#include "costs.h"

/* Two threads on one core lose about so many nanoseconds in each region, by waking each other. */
enum { HANDOVER = 4000 };
/* Until more is known, a job's efficiency is taken to fall to a half at so many threads. */
enum { USEFUL_THREADS = 32 };
/* Threads that wait for each other in loops of their own do far better with a core each, and only a trial can show that.
   So a region that needs a trial is hoped to take this share of its predicted time there. */
static const float HOPE = 0.85f;
/* Noise and changes of the work can make a region seem up to so many times slower on few cores than it is. */
static const float NOISE = 3;

/* Among a few short runs, those that were held up by a starting job would stand for too much. */
static int is_usable(const struct region *region, const struct cost *cost)
{
    return is_trusted(region, cost) && (cost->time.count > 3 || cost->time.sum > TURN);
}

/* A team that keeps its size runs in rounds on fewer cores. */
static float useful_cores(const struct region *region, int cores)
{
    cores = cores < region->team ? cores : region->team;
    return region->may_resize ? (float)cores : (float)region->team / (float)((region->team + cores - 1) / cores);
}

static float handovers(const struct region *region, int cores)
{
    return region->may_resize || cores >= region->team ? 0 : HANDOVER * (float)region->team / (float)cores;
}

static const struct cost *whole_of(const struct region *region)
{
    return &region->costs[pace_rt_magnitude(region->team - 1)];
}

/* Scales a time on some cores to others, by Amdahl's law. */
static float scaled(const struct region *region, const struct cost *seen, int cores, float serial)
{
    float time = value_of(seen->time), lost = handovers(region, seen->cores), work = time > 2 * lost ? time - lost : time / 2;
    float ratio = (serial + (1 - serial) / useful_cores(region, cores)) / (serial + (1 - serial) / useful_cores(region, seen->cores));
    return work * ratio + handovers(region, cores);
}

/* Predicts a region's time from those on the nearest counts that have been seen. It is 0 if there are none. */
static float predicted(const struct region *region, int cores)
{
    const struct cost *below = NULL, *above = NULL, *whole = whole_of(region);
    const struct cost *crowded = is_usable(region, &region->crowded) ? &region->crowded : NULL;
    if (cores < region->team && crowded && crowded->time.count > 1 && whole->cores &&
        value_of(crowded->time) > NOISE * scaled(region, whole, 1, 0))
        return value_of(crowded->time) / (float)cores;
    for (const struct cost *cost = region->costs; cost < region->costs + CLASSES; cost++)
        if (is_usable(region, cost) && cost->cores <= cores)
            below = cost;
        else if (is_usable(region, cost) && !above)
            above = cost;
    if (below && above) {
        float first = 1 / useful_cores(region, below->cores), second = 1 / useful_cores(region, above->cores);
        float share = first > second ? (first - 1 / useful_cores(region, cores)) / (first - second) : 0;
        float time = (1 - share) * value_of(below->time) + share * value_of(above->time), most = scaled(region, above, cores, 0);
        /* What looks like more than a linear gain is most likely noise. */
        return time < most ? time : most;
    }
    const struct cost *seen = below ? below : above ? above : crowded;
    /* A profile may say at how many threads the efficiency falls to a half. */
    return seen ? scaled(region, seen, cores, 1 / (float)(settings.useful_threads ? settings.useful_threads : USEFUL_THREADS)) : 0;
}

/* A team that waits in loops of its own loses at least a time slice in each run. */
static int needs_trial(const struct region *region)
{
    const struct cost *crowded = &region->crowded;
    return region->trials < TRIALS && !is_usable(region, whole_of(region)) && crowded->observed > 2 * TURN &&
           crowded->time.count > 1 && value_of(crowded->time) > MILLISECOND;
}

static float assumed_speed(int cores)
{
    return (float)cores / (1 + (float)(cores - 1) / USEFUL_THREADS);
}

void assume_speeds(struct request *request)
{
    for (int at = 0; at < COUNTS; at++)
        request->speeds[at] = assumed_speed(counts[at]);
}

/* Adds the time that the region's recent calls would take on each count of cores. */
static void add_region(float *times, const struct region *region, int may_try)
{
    float gap = value_of(region->gap), hope = may_try && needs_trial(region) ? HOPE : 1, time = 0;
    for (int at = 0; at < COUNTS; at++) {
        if (!at || counts[at - 1] < region->team)
            time = predicted(region, counts[at]) * (counts[at] >= region->team ? hope : 1);
        times[at] += region->recent * (time + gap);
    }
}

/* A run that goes on far longer than any has matters most. It gets a trial at once, which is brief for a first run. */
static void add_long_run(float *times, const struct region *region, int64_t silence, int may_try)
{
    int is_tried = may_try && silence > 2 * TURN && (silence < 6 * TURN || region->period.count > 0);
    for (int at = 0; at < COUNTS; at++)
        times[at] += (float)silence * 10 / assumed_speed(counts[at]) * (is_tried && counts[at] >= region->team ? HOPE * HOPE : 1);
}

static void set_speeds(struct request *request, const float *times)
{
    /* A job's work is the least core time that it needs. On one core, its threads may lose much to each other. */
    float *speeds = request->speeds, work = times[0];
    int best = 0;
    for (int at = 1; at < COUNTS; at++)
        if ((float)counts[at] * times[at] < work)
            work = (float)counts[best = at] * times[at];
    for (int at = 0; at < COUNTS; at++)
        speeds[at] = times[at] > 0 ? work / times[at] : assumed_speed(counts[at]);
    /* A team that wastes time on too few cores had better wait for its turn at enough. */
    for (int at = 0; at < best && request->can_pause; at++)
        speeds[at] *= speeds[at] * speeds[at] / (float)(counts[at] * counts[at]);
    /* On one core a job loses nothing to noise, so more cores must win clearly. */
    for (int at = 1; at < COUNTS; at++)
        speeds[at] *= 0.97f;
}

void describe_speeds(struct request *request, int64_t silence, int may_try)
{
    static int64_t faded;
    float times[COUNTS] = {0};
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    /* Calls fade only as others are made, so a job that waits keeps its description. */
    int fades = now - faded > TURN && __atomic_exchange_n(&has_new_calls, 0, __ATOMIC_RELAXED);
    faded = fades ? now : faded;
    request->grain = 0;
    request->team = 1;
    for (struct region *region = regions; region < regions + REGIONS; region++) {
        if (region->recent < 1e-3f || !region->team)
            continue;
        float grain = predicted(region, 1);
        request->grain = grain > request->grain ? grain : request->grain;
        request->team = region->team > request->team ? region->team : request->team;
        if (grain > 0)
            add_region(times, region, may_try);
        region->recent *= fades ? 0.9f : 1;
    }
    if (current_region && (float)silence > 2 * request->grain)
        add_long_run(times, current_region, silence, may_try);
    set_speeds(request, times);
}
