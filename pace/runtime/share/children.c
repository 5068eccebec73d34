/* This file gives each program that a job starts the affinity mask that it would have had.

   A child inherits the mask of the thread that starts it. `fork` has a handler for that, and these functions have none. */
#include "share.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define STARTS_PROGRAM(type, name, parameters, arguments) \
    EXPORTED type name parameters \
    { \
        int is_held = release_thread(); \
        type result = NEXT(name) arguments; \
        if (is_held) \
            reclaim_thread(); \
        return result; \
    }
#define SPAWNS(name) \
    STARTS_PROGRAM(int, name, \
                   (pid_t * child, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes, \
                    char *const words[], char *const environment[]), \
                   (child, path, actions, attributes, words, environment))

SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)
STARTS_PROGRAM(int, system, (const char *command), (command))
STARTS_PROGRAM(FILE *, popen, (const char *command, const char *mode), (command, mode))
STARTS_PROGRAM(int, execv, (const char *path, char *const words[]), (path, words))
STARTS_PROGRAM(int, execvp, (const char *path, char *const words[]), (path, words))
STARTS_PROGRAM(int, execve, (const char *path, char *const words[], char *const environment[]), (path, words, environment))
STARTS_PROGRAM(int, execvpe, (const char *path, char *const words[], char *const environment[]), (path, words, environment))
STARTS_PROGRAM(int, fexecve, (int file, char *const words[], char *const environment[]), (file, words, environment))

/* `call` gets the words as an array, and may take what follows them from `rest`. */
#define TAKES_LIST(name, call) \
    EXPORTED int name(const char *path, const char *first, ...) \
    { \
        va_list rest; \
        size_t count = 1; \
        va_start(rest, first); \
        while (va_arg(rest, char *)) \
            count++; \
        va_end(rest); \
        char *words[count + 1]; \
        words[0] = (char *)first; \
        va_start(rest, first); \
        for (size_t at = 1; at <= count; at++) \
            words[at] = va_arg(rest, char *); \
        int failure = call; \
        va_end(rest); \
        return failure; \
    }

TAKES_LIST(execl, execv(path, words))
TAKES_LIST(execlp, execvp(path, words))
TAKES_LIST(execle, execve(path, words, va_arg(rest, char **)))
