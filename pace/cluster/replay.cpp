// Replays the steps of an MPI program's ranks in SimGrid, and prints when the last one ends. replay.py writes the input.
//
// SimGrid shares the links among the messages that cross them, and a machine's cores among its ranks. This file adds
// MPI's protocol. Messages between two ranks travel one after the other. Latency is added after a transfer, so that it
// does not hold up the next. A message with a handshake starts once both ranks wait in MPI, since Open MPI makes no
// progress outside its calls.
#include <simgrid/s4u.hpp>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <utility>
#include <vector>

namespace sg = simgrid::s4u;

enum Action { COMPUTE, SLEEP, SEND, RECEIVE, AWAIT_RECEIVE, AWAIT_SEND };

struct Step {
    int64_t rank, action, message;
    double seconds;
};

struct Message {
    // It starts when so many of its ranks are ready: 2 with a handshake, or else the sender alone.
    int64_t sender, receiver, unready;
    // `bytes` is 0 within a host. The receiver has the message `delay` after the transfer. The sender is free `hold`
    // after its start or, if that is negative, at its end.
    double bytes, delay, hold;
};

struct Place {
    int64_t host, machine, shares_cores;
};

struct Rank {
    sg::Host *host, *machine;
    sg::SemaphorePtr wake;
    bool is_waiting;
};

static std::vector<Step> steps;
static std::vector<Message> messages;
static std::vector<Place> places;
static std::vector<Rank> ranks;
// These are the times at which each message's ranks can go on, or -1 while that is not known.
static std::vector<double> arrivals, releases;
static std::vector<bool> has_handshake;
static std::map<std::pair<int64_t, int64_t>, std::deque<int64_t>> queues;
static size_t finished;
static double latest;

static void announce(double &time, double delay, int64_t rank)
{
    time = sg::Engine::get_clock() + delay;
    if (std::exchange(ranks[rank].is_waiting, false))
        ranks[rank].wake->release();
}

static void drain(std::deque<int64_t> *queue)
{
    for (; !queue->empty(); queue->pop_front()) {
        int64_t number = queue->front();
        const Message &message = messages[number];
        sg::Comm::sendto(ranks[message.sender].host, ranks[message.receiver].host, (uint64_t)message.bytes);
        if (message.hold < 0)
            announce(releases[number], 0, message.sender);
        announce(arrivals[number], message.delay, message.receiver);
    }
}

static void ready(int64_t number)
{
    Message &message = messages[number];
    if (--message.unready)
        return;
    if (message.hold >= 0)
        announce(releases[number], message.hold, message.sender);
    if (!message.bytes)
        return announce(arrivals[number], message.delay, message.receiver);
    auto &queue = queues[{message.sender, message.receiver}];
    queue.push_back(number);
    if (queue.size() == 1)
        sg::Actor::create("", ranks[message.sender].host, drain, &queue);
}

static void run(size_t number, size_t first, size_t end)
{
    Rank &rank = ranks[number];
    std::vector<int64_t> handshakes;
    double owed = 0;
    auto work = [&] {
        if (owed > 0 && places[number].shares_cores)
            sg::this_actor::execute(owed * rank.machine->get_speed());
        else if (owed > 0)
            sg::this_actor::sleep_for(owed);
        owed = 0;
    };
    auto progress = [&] {
        for (int64_t message : std::exchange(handshakes, {}))
            ready(message);
    };
    for (size_t at = first; at < end; at++) {
        auto [_, action, message, seconds] = steps[at];
        if (action == SLEEP) {
            work();
            sg::this_actor::sleep_for(seconds);
            continue;
        }
        if (action >= AWAIT_RECEIVE) {
            work();
            progress();
            double &time = (action == AWAIT_SEND ? releases : arrivals)[message];
            while (time < 0) {
                rank.is_waiting = true;
                rank.wake->acquire();
            }
            if (time > sg::Engine::get_clock())
                sg::this_actor::sleep_until(time);
        }
        owed += seconds;
        if ((action == SEND || action == RECEIVE) && has_handshake[message])
            handshakes.push_back(message);
        else if (action == SEND) {
            work();
            ready(message);
        }
    }
    work();
    progress();
    finished++;
    latest = sg::Engine::get_clock();
}

template <typename Row> static bool read_rows(std::vector<Row> &rows)
{
    int64_t count;
    if (std::fread(&count, sizeof count, 1, stdin) != 1)
        return false;
    rows.resize(count);
    return std::fread(rows.data(), sizeof(Row), rows.size(), stdin) == rows.size();
}

// The argument is the platform file. The output is "deadlock" if some rank cannot finish.
int main(int argc, char **argv)
{
    sg::Engine engine(&argc, argv);
    if (argc != 2 || !read_rows(places) || !read_rows(messages) || !read_rows(steps))
        return 2;
    engine.load_platform(argv[1]);
    arrivals = releases = std::vector<double>(messages.size(), -1);
    for (const Message &message : messages)
        has_handshake.push_back(message.unready == 2);
    for (const Place &place : places)
        ranks.push_back({engine.host_by_name("h" + std::to_string(place.host)),
                         engine.host_by_name("m" + std::to_string(place.machine)), sg::Semaphore::create(0), false});
    for (size_t rank = 0, first = 0, end = 0; rank < ranks.size(); rank++, first = end) {
        while (end < steps.size() && steps[end].rank == (int64_t)rank)
            end++;
        sg::Actor::create("", ranks[rank].machine, run, rank, first, end);
    }
    auto report = [] {
        finished == ranks.size() ? std::printf("%.12g\n", latest) : std::puts("deadlock");
        std::fflush(stdout);
        std::_Exit(0);
    };
    sg::Engine::on_deadlock_cb(report);
    engine.run();
    report();
}
