/* A message server, simulated: connections, timers, buffers in chains, routes and a pool of blocks. */
#include "inputs.h"

enum { CHUNK = 256 };
typedef struct Chunk { struct Chunk *next; size_t used; unsigned char bytes[CHUNK]; } Chunk;
typedef struct Timer { struct Timer *next; long due; int connection; } Timer;
typedef struct Route { const char *prefix; int hits; } Route;
typedef struct { int is_open, retries; Chunk *queue; } Connection;
typedef struct Server {
    Connection *connections;
    int capacity, route_count, hook_count;
    Route routes[8];
    void (*hooks[4])(struct Server *, int);
    Timer *timers;
    Chunk *spare;
    long now, sent, events;
} Server;

static void refill(Server *s, int count) {
    Chunk *chunks = allocate((size_t)count, sizeof *chunks);
    for (int i = 0; i < count; i++) chunks[i].next = s->spare, s->spare = &chunks[i];
}

static void enqueue(Server *s, Connection *c, const char *data, size_t size) {
    Chunk **last = &c->queue;
    while (*last != NULL) last = &(*last)->next;
    while (size > 0) {
        if (!s->spare) refill(s, s->capacity / 2);
        Chunk *chunk = *last = s->spare;
        s->spare = chunk->next;
        chunk->used = size < CHUNK ? size : CHUNK;
        memcpy(chunk->bytes, data, chunk->used);
        data += chunk->used, size -= chunk->used;
        *(last = &chunk->next) = NULL;
    }
}

static unsigned checksum(const unsigned char *bytes, size_t size) {
    unsigned sum = 0;
    for (; size > 1; size -= 2, bytes += 2) sum += (unsigned)(bytes[0] << 8 | bytes[1]);
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    return sum;
}

static int transmit(Server *s, const Chunk *chunk, int attempts) {
    for (int attempt = 0; attempt < attempts; attempt++)
        if (draw(8)) return s->sent += checksum(chunk->bytes, chunk->used) & 1, 1;
    return 0;
}

static void flush(Server *s, Connection *c) {
    Chunk *chunk;
    while ((chunk = c->queue) && transmit(s, chunk, c->retries)) {
        c->queue = chunk->next;
        chunk->next = s->spare;
        s->spare = chunk;
    }
}

static void note(Server *s, int connection) { s->events += connection >= 0; }

static void notify(Server *s, int connection) {
    for (int i = 0; i < s->hook_count; i++) s->hooks[i](s, connection);
}

static void schedule(Server *s, int connection, long delay) {
    Timer **place = &s->timers, *timer = allocate(1, sizeof *timer);
    for (; *place && (*place)->due <= s->now + delay; place = &(*place)->next) {}
    *timer = (Timer){*place, s->now + delay, connection};
    *place = timer;
}

static void expire(Server *s) {
    while (s->timers && s->timers->due <= s->now) {
        Timer *timer = s->timers;
        s->timers = timer->next;
        s->connections[timer->connection].is_open = 0;
        notify(s, timer->connection);
        free(timer);
    }
}

static int vacant(const Server *s) {
    for (int i = 0; i < s->capacity; i++)
        if (!s->connections[i].is_open) return i;
    return -1;
}

static int starts_with(const char *text, const char *prefix) {
    while (*prefix && *prefix == *text) prefix++, text++;
    return !*prefix;
}

static int handle(Server *s, const char *request) {
    int headers = 0;
    while (*request++ != ' ') {}
    for (Route *route = s->routes; route < s->routes + s->route_count; route++)
        if (starts_with(request, route->prefix)) {
            route->hits++;
            break;
        }
    while ((request = strchr(request, '\n')) != NULL && *++request) {
        char name[32];
        size_t n;
        for (n = 0; n < sizeof name - 1 && request[n] != ':'; n++) name[n] = request[n] | 32;
        name[n] = 0;
        headers += strcmp(name, "host") != 0;
    }
    return headers;
}

static void serve(Server *s, long until, const char *page) {
    static const char *const requests[] = {"GET /static/logo\nHost: a\nAccept: any\n", "POST /api/orders\nHost: a\nContent-Length: 9\nCookie: x\n", "GET /\nHost: b\n"};
    while (s->now++ < until) {
        for (uint32_t arrivals = draw(3); arrivals; arrivals--) {
            int slot = vacant(s);
            if (slot < 0) break;
            s->connections[slot].is_open = 1;
            s->connections[slot].retries = handle(s, requests[draw(3)]) + 1;
            enqueue(s, &s->connections[slot], page, 60 + skewed(4000));
            schedule(s, slot, 5 + draw(30));
            notify(s, slot);
        }
        for (int i = 0; i < s->capacity; i++)
            if (s->connections[i].queue) flush(s, &s->connections[i]);
        expire(s);
    }
}

int main(int argc, char **argv) {
    Server server = {.capacity = argument(argc, argv, 1, 64), .route_count = 4, .hook_count = 2, .hooks = {note, note},
                     .routes = {{"/admin", 0}, {"/api/", 0}, {"/static/", 0}, {"/", 0}}};
    server.connections = allocate((size_t)server.capacity, sizeof(Connection));
    serve(&server, argument(argc, argv, 2, 2000), prose(4200));
    printf("%ld %ld\n", server.sent, server.events);
    return 0;
}
