/* This finds the OpenMP functions that a caller would reach without our library.

   A process may hold several runtimes, since many of Python's packages bring their own. A region that was opened in one
   and asked another for its threads would give wrong results. So each module of the program has its own table.

   One file of a library includes this, after interpose.h. It first defines OPENMP_FUNCTIONS(X), as X(name) for each. */
#include <stdlib.h>

#define AS_MEMBER(name) void *name;
#define AS_TEXT(name) #name,
#define CALL(caller, name) ((__typeof__(name) *)(caller)->name)

/* Callers are only ever added, so no thread needs a lock. One whose module is gone has no `end`. */
static struct caller {
    uintptr_t first, end;
    struct caller *next;
    /* The module links to no runtime. It may only seem to be the caller, because the real one made a tail call. */
    int is_foreign;
    union {
        struct {
            OPENMP_FUNCTIONS(AS_MEMBER)
        };
        void *functions[0];
    };
} *callers;

/* The program started with so many modules, and the loader looks in those first. */
static int first_modules;

__attribute__((constructor)) static void count_first_modules(void)
{
    first_modules = module_at(NULL).number;
}

static void *opened(const char *path)
{
    return path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* The loader prefers a global function to that of a module's own libraries, if it was there when the module came. */
__attribute__((noinline)) static struct caller *new_caller(const void *address)
{
    static const char *const names[] = {OPENMP_FUNCTIONS(AS_TEXT)};
    struct caller *caller = calloc(1, sizeof *caller);
    struct module module = module_at(address);
    void *library = opened(module.path), *runtime;
    if (!caller)
        abort();
    caller->is_foreign = !dlsym(library ? library : RTLD_NEXT, "omp_get_thread_num");
    if (caller->is_foreign && library)
        NEXT(dlclose)(library);
    if (caller->is_foreign)
        library = (runtime = find_next("omp_get_thread_num")) ? opened(module_at(runtime).path) : NULL;
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
        void *global = dlsym(RTLD_NEXT, names[at]), *own = library ? dlsym(library, names[at]) : NULL;
        int is_late = first_modules && module.number >= first_modules && module_at(global).number > module.number;
        caller->functions[at] = own && (!global || is_late) ? own : global;
    }
    if (library)
        NEXT(dlclose)(library);
    /* The program must not find the error of a lookup that was ours. */
    dlerror();
    caller->first = module.first;
    caller->end = module.end;
    while (!__atomic_compare_exchange_n(&callers, &caller->next, caller, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return caller;
}

/* Only the first call for a module takes the loader's lock, which a thread holds while it runs constructors. */
static inline struct caller *caller_at(const void *address)
{
    for (struct caller *caller = __atomic_load_n(&callers, __ATOMIC_ACQUIRE); caller; caller = caller->next)
        if (caller->first <= (uintptr_t)address && (uintptr_t)address < caller->end)
            return caller;
    return new_caller(address);
}

/* The library calls this after each dlclose, since another module may come to the same addresses. */
void forget_unloaded(void)
{
    for (struct caller *caller = callers; caller; caller = caller->next)
        if (caller->end && !module_at((void *)caller->first).path)
            caller->end = 0;
}
