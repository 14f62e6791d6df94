/* Sets up the library that `run` preloads: its segment, and the variables that lead a worker to both. */
#pragma once

#include "core/base/error.h"
#include "core/base/map.h"
#include "core/shm/io_segment.h"

/* It lasts as long as the process, and its forks share the segment. */
struct preload {
    struct io_segment *segment; /* NULL until it is opened */
    size_t stripe_count;
    char *entry, *address; /* for LD_PRELOAD, and for IO_SEGMENT_VARIABLE */
};

/* `names` are the user's names for mounts. */
int preload_open(struct preload *ret, const struct text_map *names, struct error *error);

/* Decides that the command gets the library. Any fork may call it, until the command has started. */
void preload_choose(const struct preload *preload);

/* Call it in the command's process, before it executes `program`. Does nothing unless the library was chosen.
 */
void preload_enter(const struct preload *preload, const char *program);
