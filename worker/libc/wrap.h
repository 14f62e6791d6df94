/* How a wrapper is written. The library exports these and nothing else. */
#pragma once

#include "worker/libc/symbols.h"

/* Starts the definition of the function that the program gets for `name`. In C it is called wrap_NAME, so
 * that the declarations and macros of libc's headers do not apply to it. */
// NOLINTBEGIN(bugprone-macro-parentheses): these are types and parameter lists
#define WRAPPER(type, name, parameters) \
    __attribute__((visibility("default"))) type wrap_##name parameters __asm__(#name); \
    type wrap_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

/* The function that it would have got otherwise. */
#define NEXT(name) \
    ({ \
        static void *kept_; \
        (__typeof__(&wrap_##name))symbols_once(&kept_, symbols_next, #name); \
    })
