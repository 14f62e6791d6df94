/* Finds the functions that the wrappers stand in front of, by reading the loader's tables.
 *
 * dlsym would not do. It takes the loader's lock and may allocate, though the first `write` of a process can
 * come from a signal handler or from malloc itself. And before glibc 2.34 it is in a library of its own. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* As dlsym(RTLD_NEXT): the definition that the program would have called without this library. Or NULL. */
void *symbols_next(const char *name);

/* libc's own definition, past any other library that wraps it; or NULL. */
void *symbols_in_libc(const char *name);

/* Does the program, or any of its libraries, define this? */
bool symbols_exist(const char *name);

/* NULL if no libc.so.6 follows this library. */
const struct link_map *symbols_libc(void);

/* The path from which this library was loaded. */
const char *symbols_own_path(void);

/* Looks a function up at its first use, and keeps it in `*kept`. Threads that race store the same address. */
static inline void *symbols_once(void **kept, void *(*find)(const char *name), const char *name) {
    void *found = __atomic_load_n(kept, __ATOMIC_RELAXED);
    if (__builtin_expect(!found, 0))
        __atomic_store_n(kept, found = find(name), __ATOMIC_RELAXED);
    return found;
}

extern void *symbols_system_call;

/* The library's own system calls, which no wrapper or sanitizer should see. They set errno. */
#define SYSTEM_CALL(...) \
    ((long (*)(long, ...))symbols_once(&symbols_system_call, symbols_in_libc, "syscall"))(__VA_ARGS__)
