/* What a preloaded library needs to stand in for a function, and to call the one that it hides. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#define LISTED(...) __VA_ARGS__

/* The function that the program would call under this name without our library. */
#define NEXT(name) \
    __extension__({ \
        static void *next; \
        (__typeof__(name) *)(next ? next : (next = find_next(#name))); \
    })

struct nth_library {
    int before;
    const char *path;
};

static inline int count_down(struct dl_phdr_info *library, size_t size, void *given)
{
    struct nth_library *nth = given;
    (void)size;
    nth->path = library->dlpi_name;
    return nth->before-- == 0;
}

/* RTLD_NEXT does not see a library that was opened with RTLD_LOCAL, as those of Python's modules are. The one that
   defines the name stays open, so that the address stays valid. */
__attribute__((noinline, unused)) static void *find_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    for (int number = 1; !found; number++) {
        struct nth_library nth = {number, NULL};
        Dl_info own, place;
        if (!dl_iterate_phdr(count_down, &nth) || !dladdr((void *)count_down, &own))
            return NULL;
        void *library = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD), *symbol = library ? dlsym(library, name) : NULL;
        if (symbol && dladdr(symbol, &place) && place.dli_fbase != own.dli_fbase && dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
            found = symbol;
        if (library)
            NEXT(dlclose)(library);
    }
    return found;
}

/* `number` counts the modules in the order in which they were loaded. `offset` is the address's place in the file. */
struct module {
    uintptr_t address, first, end, offset;
    int number;
    const char *path;
};

static inline int holds_address(struct dl_phdr_info *library, size_t size, void *given)
{
    struct module *module = given;
    (void)size;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        uintptr_t first = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && module->address - first < segment->p_memsz) {
            uintptr_t offset = segment->p_offset + module->address - first;
            *module = (struct module){module->address, first, first + segment->p_memsz, offset, module->number, library->dlpi_name};
            return 1;
        }
    }
    module->number++;
    return 0;
}

/* Code that was made at run time has no path, and stands for its page. */
static inline struct module module_at(const void *address)
{
    uintptr_t page = (uintptr_t)address & ~(uintptr_t)4095;
    struct module module = {(uintptr_t)address, page, page + 4096, 0, 0, NULL};
    dl_iterate_phdr(holds_address, &module);
    return module;
}

static inline int64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns the number after some blanks, and moves past it. The C library's functions for this are newer than musl's. */
static inline int64_t next_number(const char **text)
{
    int64_t number = 0, sign = 1;
    while (**text == ' ' || **text == '-')
        sign = *(*text)++ == '-' ? -1 : 1;
    while ('0' <= **text && **text <= '9')
        number = 10 * number + (*(*text)++ - '0');
    return sign * number;
}

/* Returns the nanoseconds for which a thread has waited for a processor, or 0. The path is that of its `schedstat`. */
static inline int64_t time_in_queue(int folder, const char *path)
{
    char text[100] = "";
    const char *rest = text;
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    (void)!read(file, text, sizeof text - 1);
    close(file);
    next_number(&rest);
    return next_number(&rest);
}

/* glibc links pthread_atfork statically, to a function that musl lacks. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

static inline void call_in_children(void (*after_fork)(void))
{
    if (__register_atfork)
        __register_atfork(NULL, NULL, after_fork, NULL);
    else {
        int (*at_fork)(void (*)(void), void (*)(void), void (*)(void)) = dlsym(RTLD_DEFAULT, "pthread_atfork");
        at_fork(NULL, NULL, after_fork);
    }
}
