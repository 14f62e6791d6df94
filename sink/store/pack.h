/* A report as the store keeps it, in three parts:
 *   layout   its keys and notes, kept once for all the reports of a run that share them
 *   numbers  the values of its counters, gauges and peaks, in the layout's order; history adds samples.h
 *   details  everything else that has no column
 * These bytes are part of the store's version. Numbers are as in varint.h, and text ends in a NUL. */
#pragma once

#include <obstack.h>

#include "core/model/report.h"
#include "sink/store/varint.h"

void pack_layout(const struct measures *measures, struct buffer *out);
void pack_numbers(const struct measures *measures, struct buffer *out);
void pack_details(const struct report *report, struct buffer *out);
void pack_text(const char *text, struct buffer *out);
void pack_sketch(const struct sketch *sketch, struct buffer *out);

/* What is unpacked lives in an arena and borrows its keys from its layout, so a report costs a few
 * allocations however many series it has. Never free or change a part of it. */
void arena_init(struct obstack *arena);
void arena_init_small(struct obstack *arena); /* cheaper to make, for one report at a time */
void arena_done(struct obstack *arena);

/* obstack_free of the result frees it and all that came after it. */
void *arena_allocate(struct obstack *arena, size_t size);
void *arena_copy(struct obstack *arena, const void *bytes, size_t size);

/* NULL stays NULL. */
char *arena_text(struct obstack *arena, const char *text);

struct stored_layout {
    struct measures measures; /* the wanted keys, without values, and the notes about them */
    struct layout_part {
        size_t count; /* wanted or not */
        bool *wanted;
        char **keys;
    } counters, gauges, peaks, summaries;
    bool programs, steps; /* they are wanted: the keys have these names, or are none */
};

/* Each returns false if the bytes are damaged. `keys` are names or whole keys; none means all. */
bool unpack_layout(struct packed packed, const struct text_list *keys, struct obstack *arena,
                   struct stored_layout *ret);
bool unpack_numbers(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct measures *ret);
bool unpack_details(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct report *report);

/* As unpack_numbers, and leaves `packed` at what follows them. */
void unpack_leading_numbers(struct packed *packed, const struct stored_layout *layout, struct obstack *arena,
                            struct measures *ret);

/* Reads only the start of the details: the state, the exit and the times. */
bool unpack_head(struct packed *packed, struct report *report);

/* The text stays in the packed bytes. */
const char *unpack_text(struct packed *packed);

/* Without an arena, the sketch is an ordinary one, for the caller to release. */
struct sketch unpack_sketch(struct packed *packed, struct obstack *arena);
