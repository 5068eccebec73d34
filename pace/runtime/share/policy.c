/* The policy of `pace run`. Cores go, a few at a time, to the job for which they buy the most value each.

   A job's value is its speed, weighted by its objectives, its priority and the time that it has waited. */
#include "table.h"

#include <string.h>

/* A job that has its cores keeps them against one that is only this much better. */
static const float LOYALTY = 1.25f;
/* A job's weight doubles whenever it has waited so many seconds more, so every priority is overtaken in the end. */
static const float AGEING = 0.4f;
/* To a job that saves energy, a core costs this share of the work that it could do. */
static const float CORE_PRICE = 0.75f;

/* A job with less than this share of its efficiency on one core is better off with turns at more. A turn at one counts so many times. */
static const float WASTEFUL = 0.88f, WASTED_TURN = 16;

/* This is exact at whole numbers, and linear between them. */
static float power_of_two(float exponent)
{
    float power = 1;
    for (; exponent >= 1 && power < 1e30f; exponent--)
        power *= 2;
    for (; exponent < 0 && power > 1e-30f; exponent++)
        power /= 2;
    return power * (1 + exponent);
}

static float priority_weight(const struct job *job)
{
    return power_of_two(2 * (float)job->request.priority);
}

static int usable_cores(const struct job *job)
{
    int allowed = size_of(&job->request.allowed);
    return job->request.width < allowed ? job->request.width : allowed;
}

static float speed(const struct request *request, int count)
{
    int at = 0;
    while (at < COUNTS - 1 && counts[at] < count)
        at++;
    return count ? request->speeds[at] : 0;
}

/* Only the counts that it could ever get matter. */
static int is_wasteful(const struct job *job)
{
    const struct request *own = &job->request;
    int most = usable_cores(job) < own->quota ? usable_cores(job) : (int)own->quota;
    for (int at = 1; at < COUNTS && counts[at] <= most && own->can_pause; at++)
        if (own->speeds[0] < WASTEFUL * own->speeds[at] / (float)counts[at])
            return 1;
    return 0;
}

static int level(float value, float low, float high)
{
    return (value >= low) + (value >= high);
}

int state_of(const struct table *table)
{
    float active = 0, efficiency = 0, least = 1e30f, most = 0, size = 1;
    for (const struct job *job = table->jobs; job < table->jobs + table->count; job++) {
        const struct request *own = &job->request;
        if (!own->width)
            continue;
        active++;
        efficiency += speed(own, own->width) / (float)own->width;
        least = own->remaining < least ? own->remaining : least;
        most = own->remaining > most ? own->remaining : most;
        size = (float)size_of(&own->allowed) > size ? (float)size_of(&own->allowed) : size;
    }
    return 9 * level(active / size, 0.06f, 0.2f) + 3 * level(efficiency, 0.35f * active, 0.6f * active) + level(most, 3 * least, 12 * least);
}

struct grant {
    cores granted;
    int mode, count;
};

/* A job's value is `gain` for each unit of speed, less `price` for each core. Its turn, which is the first core or the
   first that it can use well, counts `boost` times. */
struct bidder {
    struct job *job;
    float gain, price, boost;
    int is_wasteful;
    /* So many more cores are free within its affinity mask, and within its quota. */
    int count, room, quota_room;
};

static struct bidder bidder_for(struct job *job, int state, float mean_urgency, float mean_remaining)
{
    const struct request *own = &job->request;
    const uint8_t *weights = own->weights[state];
    int wastes = is_wasteful(job);
    /* A turn that ends another job's costs more than a change of one core, so it comes later. */
    float loyalty = job->count ? LOYALTY : job->mode == PAUSED && wastes ? 1 / LOYALTY : 1;
    /* What cannot be paused runs anyway, so it comes before its equals, and its first core long before. */
    float weight = priority_weight(job) * (own->can_pause ? 1 : 2);
    float boost = loyalty * power_of_two(job->waited / AGEING) * (own->can_pause ? 1 : 12);
    /* All jobs end soonest if the long ones get more, since the last would use the whole machine badly. */
    float length = own->has_history ? 0.2f + 0.8f * own->remaining / mean_remaining : 1;
    float gain = weights[THROUGHPUT] * length + weights[LATENCY] / own->remaining / mean_urgency + 2 * weights[ENERGY];
    /* A short job gets fewer cores, but waits no longer for its turn. */
    boost *= length < 1 ? (gain + weights[THROUGHPUT] * (1 - length)) / gain : 1;
    return (struct bidder){job, weight * gain, weight * 2 * weights[ENERGY] * CORE_PRICE, boost, wastes, 0, size_of(&own->allowed), (int)own->quota};
}

/* Cores that one job takes are missing within every mask that holds its own. */
static int available(const struct bidder *bidders, int size, const struct bidder *one)
{
    int room = one->quota_room;
    for (const struct bidder *other = bidders; other < bidders + size; other++)
        if (other->room < room && is_within(&one->job->request.allowed, &other->job->request.allowed))
            room = other->room;
    return room;
}

/* Gives out the cores that buy the most each. Speeds need not be concave, so every larger count is looked at. */
static int sell(struct bidder *bidders, int size)
{
    struct bidder *buyer = 0;
    float best = 0;
    int wanted = 0;
    for (struct bidder *one = bidders; one < bidders + size; one++) {
        const struct request *own = &one->job->request;
        int room = -1;
        for (int at = 0; at < COUNTS && (!at || counts[at - 1] < own->width); at++) {
            int count = counts[at] < own->width ? counts[at] : own->width, more = count - one->count;
            float value = more > 0 ? one->gain * (speed(own, count) - speed(own, one->count)) / (float)more - one->price : 0;
            /* No job is too poor for one core. */
            value = count == 1 && more > 0 && value < one->gain / 100 ? one->gain / 100 : value;
            value *= !one->count && (count == 1 || one->is_wasteful) ? one->boost : 1;
            if (value > best && more <= (room = room < 0 ? available(bidders, size, one) : room))
                best = value, buyer = one, wanted = more;
        }
    }
    for (struct bidder *other = bidders; buyer && other < bidders + size; other++) {
        other->room -= is_within(&buyer->job->request.allowed, &other->job->request.allowed) * wanted;
        other->quota_room -= (other->job->request.group == buyer->job->request.group) * wanted;
    }
    return buyer ? buyer->count += wanted : 0;
}

/* Gives the job its count of cores: those that it had, then near ones that no other had, and then any. */
static void seat(struct bidder *one, const cores *before, const cores *held, cores *taken, const struct order *order)
{
    struct job *job = one->job;
    int anchor = 0;
    for (int at = order->count; at-- > 0;)
        anchor = has(before, order->processors[at]) ? at : anchor;
    for (int pass = 0; pass < 3; pass++)
        for (int step = 0; step < 2 * order->count && job->count < one->count; step++) {
            int at = step % 2 ? anchor - (step + 1) / 2 : anchor + step / 2;
            int core = 0 <= at && at < order->count ? order->processors[at] : -1;
            if (core < 0 || has(taken, core) || !has(&job->request.allowed, core))
                continue;
            if (pass == 2 || (pass ? !has(held, core) : has(before, core))) {
                add(taken, core);
                add(&job->granted, core);
                job->count++;
            }
        }
}

/* A job that runs without a core of its own disturbs those on whose cores it does, so they must not spin. If it is
   about to pause, those that would waste their cores meanwhile wait for that. */
static void expose(const struct job *intruder, struct bidder *bidders, int size)
{
    for (struct bidder *one = bidders; one < bidders + size; one++) {
        struct job *job = one->job;
        int waits = intruder->mode == PAUSED && one->is_wasteful && job->request.priority <= intruder->request.priority;
        for (int word = 0; word < WORDS && job->count && job->mode != PAUSED; word++)
            if (job->granted.words[word] & intruder->granted.words[word])
                job->mode = waits ? PAUSED : SHARING;
    }
}

/* A job without a core waits its turn if it would disturb a team or a more urgent job, or would waste one core.
   Otherwise it joins the job that leaves most of its core unused, so that no core idles while that one sleeps. */
static void accommodate(const struct bidder *guest, const struct grant *before, struct bidder *bidders, int size, float *loads)
{
    struct job *job = guest->job;
    int host = -1;
    float least = 0;
    for (int at = 0; at < size && !guest->is_wasteful; at++) {
        const struct job *other = bidders[at].job;
        int is_open = other->count == 1 && other->mode != PAUSED && other->request.priority <= job->request.priority;
        /* A guest does not move for a small difference. */
        float load = loads[at] - (!before->count && is_within(&before->granted, &other->granted) ? AGEING : 0);
        if (is_open && is_within(&other->granted, &job->request.allowed) && (host < 0 || load < least))
            host = at, least = load;
    }
    /* Where masks overlap in part, a job may have bought cores and found no seat. Waiting would not help it. */
    job->mode = host < 0 && job->request.can_pause && !guest->count ? PAUSED : SHARING;
    job->granted = host < 0 ? job->request.allowed : bidders[host].job->granted;
    if (job->mode == SHARING || job->request.is_running)
        expose(job, bidders, size);
    if (host >= 0)
        loads[host]++;
}

/* Returns the weight with which a job presses on those that run. */
static float claim(const struct job *job)
{
    return job->count < usable_cores(job) ? priority_weight(job) : 0;
}

/* Sleeping, or sharing a core, counts as a wait, but only up to a weight that no step of priority is outdone by.
   So a job that needs little gets that at once.

   A job that runs spends its wait at a rate that makes the turns proportional to the weights. `claims` is the sum of all
   jobs' claims. One that wastes a core is waiting for more, unless a job that cannot be paused keeps it from those. */
static float aged(const struct job *job, float passed, float claims, int can_get_more)
{
    float longer = job->waited + passed, rate = claims > claim(job) ? (claims - claim(job)) / priority_weight(job) : 1;
    int is_wasting = job->count == 1 && is_wasteful(job);
    if (job->mode == IDLE && job->waited > AGEING)
        return job->waited;
    /* A turn begins when the last job has stopped. */
    if (job->mode == PAUSED && (job->count || job->request.is_running))
        return job->waited;
    if (job->mode == PAUSED || (is_wasting && can_get_more))
        return longer;
    if ((job->mode == IDLE || (job->mode == SHARING && job->count <= 1)) && job->waited <= AGEING)
        return longer < AGEING ? longer : AGEING;
    float left = job->waited - passed * rate * (is_wasting ? WASTED_TURN : 1);
    return left > -AGEING / 10 ? left : -AGEING / 10;
}

int decide(struct table *table, const struct order *order, int64_t now)
{
    /* These would not fit on a small stack. */
    static struct bidder bidders[MOST_JOBS];
    static float loads[MOST_JOBS];
    static struct grant before[MOST_JOBS];
    cores held = {{0}}, taken = {{0}};
    float passed = (float)(now - table->decided) * 1e-9f, urgency = 0, remaining = 0, active = 0, claims = 0;
    int size = 0, state = state_of(table), has_changed = 0, can_get_more = may_all_pause(table);
    passed = passed > 0 && passed < 1 ? passed : 0;
    table->decided = now;
    for (struct job *job = table->jobs; job < table->jobs + table->count; job++)
        claims += claim(job);
    for (struct job *job = table->jobs; job < table->jobs + table->count; job++) {
        job->waited = aged(job, passed, claims, can_get_more);
        active += job->request.width > 0;
        remaining += job->request.width ? job->request.remaining : 0;
        urgency += job->request.width ? 1 / job->request.remaining : 0;
    }
    for (struct job *job = table->jobs; job < table->jobs + table->count; job++) {
        before[job - table->jobs] = (struct grant){job->granted, job->mode, job->count};
        for (int word = 0; word < WORDS && job->count && job->mode != FREE && job->request.width; word++)
            held.words[word] |= job->granted.words[word];
        if (job->request.width) {
            /* Those with the narrowest masks are seated first. */
            struct bidder one = bidder_for(job, state, urgency / active, remaining / active);
            int at = size++;
            for (; at && bidders[at - 1].room > one.room; at--)
                bidders[at] = bidders[at - 1];
            bidders[at] = one;
        }
        job->granted = job->request.width ? (cores){{0}} : job->request.allowed;
        job->mode = job->request.width ? PLACED : IDLE;
        job->count = 0;
    }
    while (sell(bidders, size))
        continue;
    for (int at = 0; at < size; at++) {
        struct job *job = bidders[at].job;
        int was_seated = before[job - table->jobs].mode == PLACED || before[job - table->jobs].mode == SHARING;
        seat(&bidders[at], was_seated ? &before[job - table->jobs].granted : &(cores){{0}}, &held, &taken, order);
        /* Among busy jobs, the one that has shared least must share next. On a tie, that is one that was a guest. */
        int has_shared = before[job - table->jobs].mode == SHARING;
        loads[at] = (job->usage > 0.8f || has_shared ? 1 : job->usage) + (job->waited < AGEING ? job->waited : AGEING);
        loads[at] -= before[job - table->jobs].count ? 0 : AGEING / 10;
    }
    for (int at = 0; at < size; at++)
        if (!bidders[at].job->count)
            accommodate(&bidders[at], &before[bidders[at].job - table->jobs], bidders, size, loads);
    if (size == 1) {
        /* A job alone is left alone, unless a quota or the price of energy holds it back. */
        struct job *job = bidders->job;
        int can_use = usable_cores(job);
        if (job->count == can_use || (!bidders->price && job->request.quota >= can_use))
            job->mode = FREE, job->granted = job->request.allowed, job->count = can_use;
    }
    for (struct job *job = table->jobs; job < table->jobs + table->count; job++) {
        int has_moved = memcmp(&before[job - table->jobs].granted, &job->granted, sizeof job->granted) != 0;
        has_changed |= has_moved || job->mode != before[job - table->jobs].mode;
    }
    return has_changed;
}
