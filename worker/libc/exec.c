/* The calls that start a program. Each notes the program's name, so that the agent can tell in which programs
 * the library never arrived. Each also takes the library out of LD_PRELOAD when it would do harm there. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "worker/libc/counts.h"
#include "worker/libc/text.h"
#include "worker/libc/wrap.h"

#define PRELOAD "LD_PRELOAD="

/* The arguments of one of the calls, but for the environment. */
struct start {
    int (*perform)(const struct start *start, char *const *environment);
    const char *path;
    char *const *arguments;
    int fd, flags;
    pid_t *ret_pid;
    const void *actions, *attributes;
};

/* After a chroot or a change of user, the loader may complain on stderr that it cannot open the library. And
 * a sandbox outlasts exec, but the next copy of the library would not know of it. */
static bool must_leave(void) {
    if (counts_are_confined())
        return true;
    int saved = errno;
    bool missing = symbols_libc() && SYSTEM_CALL(SYS_faccessat, AT_FDCWD, symbols_own_path(), R_OK) < 0;
    errno = saved;
    return missing;
}

/* Returns false if no other library is left. */
static bool copy_without_library(const char *entries, char *ret) {
    char *end = ret;
    for (const char *at = PRELOAD; *at; at++)
        *end++ = *at;
    char *first = end;
    for (size_t length; *entries; entries += length + (entries[length] != '\0')) {
        for (length = 0; entries[length] && entries[length] != ':' && entries[length] != ' ';)
            length++;
        if (length == 0 || has_suffix(entries, length, IO_LIBRARY_ENTRY))
            continue;
        if (end > first)
            *end++ = ':';
        for (size_t i = 0; i < length; i++)
            *end++ = entries[i];
    }
    *end = '\0';
    return end > first;
}

/* On the stack, since this may be the child of a vfork. */
static int perform_without_library(const struct start *start, char *const *environment) {
    size_t count = 0, kept = 0;
    const char *entries = "";
    for (; environment[count]; count++)
        entries = after_prefix(environment[count], PRELOAD) ?: entries;
    char preload[sizeof(PRELOAD) + length_of(entries)], *copy[count + 1];
    bool others = copy_without_library(entries, preload);
    for (size_t i = 0; i < count; i++) {
        bool replaced = after_prefix(environment[i], PRELOAD);
        if (others || !replaced)
            copy[kept++] = replaced ? preload : environment[i];
    }
    copy[kept] = NULL;
    return start->perform(start, copy);
}

/* Asks the kernel first, because a bad pointer must give EFAULT and not a crash. */
static struct io_program *program_of(const char *path) {
    int saved = errno;
    bool readable = counts_are_on() && path &&
                    (SYSTEM_CALL(SYS_faccessat, -1, path, F_OK) == 0 || errno == EBADF) && *path;
    errno = saved;
    return readable ? io_program_find(counts_attached(), path) : NULL;
}

/* The exec calls return only if they fail, and the spawn calls return 0 unless they do. */
static int run(const struct start *start, char *const *environment) {
    struct io_program *program = program_of(start->path);
    if (program)
        __atomic_fetch_add(&program->started, 1, __ATOMIC_RELEASE);
    int result = environment && must_leave() ? perform_without_library(start, environment)
                                             : start->perform(start, environment);
    if (program && result != 0)
        __atomic_fetch_sub(&program->started, 1, __ATOMIC_RELAXED);
    return result;
}

#define STARTS(name, parameters, next_arguments, ...) \
    static int perform_##name(const struct start *start, char *const *environment); \
    WRAPPER(int, name, parameters) { \
        return run(&(struct start){perform_##name, .arguments = arguments, __VA_ARGS__}, environment); \
    } \
    static int perform_##name(const struct start *start, char *const *environment) { \
        return NEXT(name) next_arguments; \
    }

#define EXECUTES(name) \
    STARTS(name, (const char *path, char *const *arguments, char *const *environment), \
           (start->path, start->arguments, environment), .path = path)

#define SPAWNS(name) \
    STARTS(name, \
           (pid_t * ret_pid, const char *path, const void *actions, const void *attributes, \
            char *const *arguments, char *const *environment), \
           (start->ret_pid, start->path, start->actions, start->attributes, start->arguments, environment), \
           .path = path, .ret_pid = ret_pid, .actions = actions, .attributes = attributes)

/* These pass on the process's own environment. Another library may wrap them, so they stay themselves unless
 * the environment has to change. */
#define INHERITS(name, with_environment) \
    static int perform_##name(const struct start *start, char *const *environment); \
    WRAPPER(int, name, (const char *path, char *const *arguments)) { \
        return run(&(struct start){perform_##name, path, arguments}, environ); \
    } \
    static int perform_##name(const struct start *start, char *const *environment) { \
        return environment == environ ? NEXT(name)(start->path, start->arguments) \
                                      : perform_##with_environment(start, environment); \
    }

/* These take the arguments one by one, up to a NULL. execle has the environment after that. */
#define LISTS(name, perform, environment) \
    WRAPPER(int, name, (const char *path, const char *first, ...)) { \
        size_t count = 0; \
        va_list rest; \
        va_start(rest, first); \
        for (const char *argument = first; argument; argument = va_arg(rest, const char *)) \
            count++; \
        va_end(rest); \
        char *arguments[count + 1]; \
        arguments[0] = (char *)first; \
        va_start(rest, first); \
        for (size_t i = 1; i <= count; i++) \
            arguments[i] = va_arg(rest, char *); \
        int result = run(&(struct start){perform, path, arguments}, environment); \
        va_end(rest); \
        return result; \
    }

// clang-format off
EXECUTES(execve)
EXECUTES(execvpe)
SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)
INHERITS(execv, execve)
INHERITS(execvp, execvpe)
LISTS(execl, perform_execv, environ)
LISTS(execlp, perform_execvp, environ)
LISTS(execle, perform_execve, va_arg(rest, char *const *))
STARTS(fexecve, (int fd, char *const *arguments, char *const *environment),
       (start->fd, start->arguments, environment), .fd = fd)
STARTS(execveat, (int fd, const char *path, char *const *arguments, char *const *environment, int flags),
       (start->fd, start->path, start->arguments, environment, start->flags), .path = path, .fd = fd, .flags = flags)
// clang-format on
