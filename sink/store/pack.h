/* A report as the store keeps it, in three parts:
 *   layout   its keys and notes, kept once for all the reports of a run that share them
 *   numbers  the values of its counters, gauges and peaks, in the layout's order; history keeps only these
 *   details  everything else that has no column
 * These bytes are part of the store's version. Integers are LEB128, signed ones zigzagged first; doubles are
 * their bits as an integer; text ends in a NUL. */
#pragma once

#include <obstack.h>

#include "core/model/report.h"

void pack_layout(const struct measures *measures, struct buffer *out);
void pack_numbers(const struct measures *measures, struct buffer *out);
void pack_details(const struct report *report, struct buffer *out);

/* What is unpacked lives in an arena and borrows its keys from its layout, so a report costs a few
 * allocations however many series it has. Never free or change a part of it. */
void arena_init(struct obstack *arena);

/* NULL stays NULL. */
char *arena_text(struct obstack *arena, const char *text);

struct packed {
    const uint8_t *at, *end;
    bool damaged;
};

struct stored_layout {
    struct measures measures; /* the wanted keys, without values, and the notes about them */
    struct layout_part {
        size_t count; /* wanted or not */
        bool *wanted;
    } counters, gauges, peaks, summaries;
};

/* Each returns false if the bytes are damaged. `keys` are names or whole keys; none means all. */
bool unpack_layout(struct packed packed, const struct text_list *keys, struct obstack *arena,
                   struct stored_layout *ret);
bool unpack_numbers(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct measures *ret);
bool unpack_details(struct packed packed, const struct stored_layout *layout, struct obstack *arena,
                    struct report *report);
