/* "Did you mean": the known word that is nearest to a mistyped one. */
#pragma once

#include "core/base/macros.h"

/* Starts as {.typed = word}. */
struct spelling {
    const char *typed;
    const char *nearest; /* NULL while no word has been near enough */
    size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *known);
