/* Every way in which functions of one file can share something. Each function ends up in a unit of its own. */
#include <stdio.h>
#include <string.h>

struct pair { int format, second; };
static int counter, table[] = {1, 2, 3}, format = 7;
static const int SIZE = 3;
static const double KEY = 1.5;
static const char greeting[] = "hello";
static struct { int calls; } state = {10};
static __thread int per_thread = 4;
static int tentative;
static int tentative = 5;
int global[] = {8, 9};
enum { ENTRIES = sizeof table / sizeof *table };

static int bump(void), later(int);
static int read(void) { static int calls; return ++calls + counter; }
static inline int twice(int x) { return 2 * x + counter; }
static inline __attribute__((always_inline)) int once(void) { static int n; return ++n; }
inline int external(int x) { return x + 1; }
extern int external(int);
static int old_style(a, b) int a; char b; { static int sum; return sum += a + b; }
static int (*const actions[])(void) = {bump, read};
static void release(int *value) { counter += *value; }
static void say(const char *text, ...) __attribute__((format(printf, 1, 2)));

#pragma pack(push, 1)
struct packed { char c; int i; };
#pragma pack(pop)

__attribute__((constructor)) static void first(void) { counter = counter * 10 + 1; }
static int bump(void) { state.calls++; return ++counter + SIZE; }
__attribute__((constructor)) static void second(void) { counter = counter * 10 + 2; }
static void say(const char *text, ...) { static int lines; printf("%d %s %s\n", ++lines, __func__, text); }
const void *key(void) { return &KEY; }
int same_key(void) { return key() == &KEY && actions[0] == bump; }
int length(void) { return (int)sizeof greeting + once(); }
int cleaned(void) { int value __attribute__((cleanup(release))) = 100; return value + once(); }
static int later(int x) { static int total; struct pair p = {.format = format}; return total += x + p.format; }
int measure(void) { per_thread++; return sizeof(struct packed) + ENTRIES + sizeof global + __LINE__; }
int other(void);

int main(void)
{
    int results[16], *next = results;
    *next++ = actions[0](), *next++ = actions[1](), *next++ = read(), *next++ = twice(SIZE);
    *next++ = same_key(), *next++ = length(), *next++ = cleaned(), *next++ = later(table[2]);
    *next++ = measure(), *next++ = old_style(1, 2), *next++ = external(global[1]), *next++ = other();
    *next++ = counter, *next++ = state.calls + per_thread + tentative, *next++ = (int)strlen(greeting);
    say("done");
    while (next > results)
        printf("%d\n", *--next);
    return 0;
}
