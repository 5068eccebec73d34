/* The estimate of a placement's run time, and simulated annealing on it. estimate.py fills the problem and calls these.

   Each rank, each machine and each link has a load: the seconds for which the run keeps it busy. The run takes as long
   as the busiest rank or machine, plus the busiest link. A maximum says nothing about most moves, so the annealing
   uses a p-norm in its place. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* The members are those of `Topology` and `Totals`. A rank's edges lead to all that it sends to or receives from. */
struct problem {
    int64_t ranks, sockets, machines, links, nodes;
    const int64_t *first_edges, *peers;
    const double *bytes_out, *bytes_in, *messages, *compute, *asleep;
    const int64_t *host_of_socket, *machine_of_host, *cores, *node_of_host, *uplinks, *predecessors, *links_between;
    const double *speeds, *local_rates, *socket_rates, *local_latencies, *link_rates, *link_latencies;
    /* These have an element for each rank, then each machine, then each link. `changes` and `is_changed` start as 0. */
    double *loads, *changes;
    int64_t *is_changed, *changed, changed_count;
};

enum { UNPLACED = -1, MOST_MOVED = 256 };

static void change(struct problem *p, int64_t load, double seconds)
{
    if (!p->is_changed[load]) {
        p->is_changed[load] = 1;
        p->changed[p->changed_count++] = load;
    }
    p->changes[load] += seconds;
}

/* Returns the link's latency. */
static double cross(struct problem *p, int64_t link, double bytes)
{
    if (link < 0)
        return 0;
    change(p, p->ranks + p->machines + link, bytes / p->link_rates[link]);
    return p->link_latencies[link];
}

static double route(struct problem *p, int64_t from, int64_t to, double bytes)
{
    double latency = cross(p, p->uplinks[from], bytes) + cross(p, p->uplinks[to] | 1, bytes);
    for (int64_t start = p->node_of_host[from], node = p->node_of_host[to], before; node != start; node = before) {
        before = p->predecessors[start * p->nodes + node];
        latency += cross(p, p->links_between[before * p->nodes + node], bytes);
    }
    return latency;
}

/* Adds a rank's loads, or takes them away if `sign` is -1. Its edges to unplaced ranks do not count. */
static void account(struct problem *p, const int64_t *places, int64_t rank, double sign)
{
    int64_t host = p->host_of_socket[places[rank]], machine = p->machine_of_host[host];
    double compute = p->compute[rank] / p->speeds[host];
    change(p, rank, sign * (compute + p->asleep[rank]));
    change(p, p->ranks + machine, sign * compute / (double)p->cores[machine]);
    for (int64_t edge = p->first_edges[rank]; edge < p->first_edges[rank + 1]; edge++) {
        int64_t peer = p->peers[edge];
        if (places[peer] == UNPLACED)
            continue;
        int64_t other = p->host_of_socket[places[peer]];
        double latency = p->local_latencies[host], copying = 0;
        if (other == host)
            copying = (p->bytes_out[edge] + p->bytes_in[edge]) /
                      (places[peer] == places[rank] ? p->local_rates : p->socket_rates)[host];
        else
            latency = (route(p, host, other, sign * p->bytes_out[edge]) + route(p, other, host, sign * p->bytes_in[edge])) / 2;
        double each = sign * (p->messages[edge] * latency + copying) / 2;
        change(p, rank, each);
        change(p, peer, each);
    }
}

static void settle(struct problem *p, int is_accepted)
{
    while (p->changed_count) {
        int64_t load = p->changed[--p->changed_count];
        p->loads[load] += is_accepted ? p->changes[load] : 0;
        p->changes[load] = 0;
        p->is_changed[load] = 0;
    }
}

/* Sets the loads. `places` gets a copy of `given`. */
EXPORTED void evaluate(struct problem *p, const int64_t *given, int64_t *places)
{
    memset(p->loads, 0, (size_t)(p->ranks + p->machines + p->links) * sizeof *p->loads);
    for (int64_t rank = 0; rank < p->ranks; rank++)
        places[rank] = UNPLACED;
    for (int64_t rank = 0; rank < p->ranks; rank++) {
        places[rank] = given[rank];
        account(p, places, rank, 1);
    }
    settle(p, 1);
}

/* The norm's p is 2 to the power of `squarings`. Loads are counted in `unit`, so that their powers stay in range. */
struct norm {
    int64_t squarings;
    double unit, link_weight, sums[2];
};

static double power(const struct norm *norm, double load)
{
    load = load > 0 ? load / norm->unit : 0;
    for (int64_t at = 0; at < norm->squarings; at++)
        load *= load;
    return load;
}

static double cost(const struct norm *norm)
{
    double ranks = fmax(norm->sums[0], 0), links = fmax(norm->sums[1], 0);
    for (int64_t at = 0; at < norm->squarings; at++)
        ranks = sqrt(ranks), links = sqrt(links);
    return ranks + norm->link_weight * links;
}

/* Returns the norm with the pending changes. A sum that has lost most of its digits is made afresh. */
static struct norm changed_norm(const struct problem *p, struct norm old, int is_afresh)
{
    struct norm norm = old;
    for (int64_t at = 0; at < p->changed_count; at++) {
        int64_t load = p->changed[at];
        norm.sums[load >= p->ranks + p->machines] += power(&old, p->loads[load] + p->changes[load]) - power(&old, p->loads[load]);
    }
    if (is_afresh || norm.sums[0] < 1e-6 * old.sums[0] || norm.sums[1] < 1e-6 * old.sums[1]) {
        norm.sums[0] = norm.sums[1] = 0;
        for (int64_t load = 0; load < p->ranks + p->machines + p->links; load++)
            norm.sums[load >= p->ranks + p->machines] += power(&old, p->loads[load] + p->changes[load]);
    }
    return norm;
}

static int64_t below(uint64_t *state, int64_t limit)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)((*state >> 32) * (uint64_t)limit >> 32);
}

/* Each slot has its socket, and its rank or UNPLACED. A socket's slots are adjacent. */
struct slots {
    int64_t count;
    const int64_t *sockets, *firsts;
    int64_t *ranks, *slot_of_rank;
};

/* Exchanges the ranks of two runs of slots. Doing so twice restores them. */
static void exchange(struct problem *p, struct slots *slots, int64_t *places, int64_t a, int64_t b, int64_t length, int counts)
{
    for (int is_placing = 0; is_placing < 2; is_placing++)
        for (int64_t at = 0; at < 2 * length; at++) {
            int64_t slot = (at % 2 ? b : a) + at / 2, rank = slots->ranks[slot];
            if (rank != UNPLACED) {
                places[rank] = slots->sockets[slot];
                slots->slot_of_rank[rank] = slot;
                if (counts)
                    account(p, places, rank, is_placing ? 1 : -1);
                places[rank] = is_placing ? places[rank] : UNPLACED;
            }
            if (!is_placing && at % 2) {
                slots->ranks[slot] = slots->ranks[a + at / 2];
                slots->ranks[a + at / 2] = rank;
            }
        }
}

/* Improves `places`, whose loads are set, until about `work` edges have been visited. `best` gets the best placement.

   A move takes a rank to a partner's socket or to any other, or swaps all ranks of two sockets. The temperature falls
   from `heat` times the geometric mean of the early moves' losses. */
EXPORTED void anneal(struct problem *p, struct slots *slots, struct norm *given, int64_t *places, int64_t *best,
                     int64_t work, double heat)
{
    enum { STAGES = 64 };
    struct norm norm = changed_norm(p, *given, 1);
    double least = cost(&norm), losses = 0, loss_count = 0, temperature = 0;
    uint64_t state = (uint64_t)work;
    memcpy(best, places, (size_t)p->ranks * sizeof *best);
    for (int stage = 0; stage < STAGES; stage++) {
        double now = cost(&norm);
        for (int64_t done = 0; done < work / STAGES; done += 4) {
            int64_t rank = below(&state, p->ranks), degree = p->first_edges[rank + 1] - p->first_edges[rank];
            int64_t a = slots->slot_of_rank[rank], b = below(&state, slots->count), length = 1, choice = below(&state, 16);
            if (choice < 11 && degree)
                b = slots->slot_of_rank[p->peers[p->first_edges[rank] + below(&state, degree)]];
            const int64_t *own = slots->firsts + slots->sockets[a], *other = slots->firsts + slots->sockets[b];
            if (own == other)
                continue;
            b = other[0] + below(&state, other[1] - other[0]);
            if (choice == 15 && own[1] - own[0] <= MOST_MOVED) {
                length = own[1] - own[0] < other[1] - other[0] ? own[1] - own[0] : other[1] - other[0];
                a = own[0] + below(&state, own[1] - own[0] - length + 1);
                b = other[0] + below(&state, other[1] - other[0] - length + 1);
            }
            exchange(p, slots, places, a, b, length, 1);
            done += 4 * length * (degree + 1);
            struct norm next = changed_norm(p, norm, 0);
            double then = cost(&next), chance = (double)(below(&state, 1 << 30) + 1) / (1 << 30);
            int is_accepted = then <= now - temperature * log(chance);
            if (!stage && then > now * (1 + 1e-9))
                losses += log(then - now), loss_count++;
            settle(p, is_accepted);
            if (is_accepted)
                norm = next, now = then;
            else
                exchange(p, slots, places, a, b, length, 0);
        }
        norm = changed_norm(p, norm, 1);
        if (cost(&norm) < least) {
            least = cost(&norm);
            memcpy(best, places, (size_t)p->ranks * sizeof *best);
        }
        temperature = stage ? 0.9 * temperature : loss_count ? heat * exp(losses / loss_count) : 0;
    }
}
