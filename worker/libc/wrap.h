/* How a wrapper is written. The library exports these and nothing else. */
#pragma once

#include "worker/libc/symbols.h"

/* Starts the definition of the function that the program gets for `name`. In C it is called wrap_NAME, so
 * that the declarations and macros of libc's headers do not apply to it. */
#define WRAPPER(type, name, parameters) \
    __attribute__((visibility("default"))) type wrap_##name parameters __asm__(#name); \
    type wrap_##name parameters

/* Never NULL: it has a substitute for what this libc lacks. */
void *wrap_find_next(const char *name);

/* The function that it would have got otherwise. */
#define NEXT(name) \
    ({ \
        static void *kept_; \
        (__typeof__(&wrap_##name))symbols_once(&kept_, wrap_find_next, #name); \
    })
