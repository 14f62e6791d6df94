/* Shared libraries that cost too much to link into every start, loaded at their first use. */
#pragma once

#include "core/base/error.h"

struct library {
    const char *file;
    const char *const *symbols; /* ends with NULL */
    void *functions;            /* a struct of one function pointer a symbol, in the same order */
    bool loaded;
};

/* Fills the library's functions, once. Safe from any thread. */
int library_load(struct library *library, struct error *error);
