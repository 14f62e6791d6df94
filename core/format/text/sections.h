/* Measures as people read them: a block of lines for each subject. `run`'s summary, `dump`, `top` and the
 * page all show these. */
#pragma once

#include "core/model/report.h"

enum block_detail {
    BLOCKS_BRIEF, /* the main figures */
    BLOCKS_FULL,  /* every series */
};

/* Starts as {0}. Its text is as the reports gave it, so it is not yet safe for a terminal. */
struct block_list {
    struct block_line {
        const char *title; /* "Heap"; "" on the later lines of a block */
        char *name;        /* "jvm"; "" if the line has none */
        char *text;        /* "peak 186 MiB, limit 273 MiB" */
    } * items;
    size_t count, capacity;
};

void block_list_done(struct block_list *blocks);

void blocks_of_report(const struct report *report, enum block_detail detail, struct block_list *blocks);

/* `run` is the reports that were totalled. */
void blocks_of_totals(const struct measures *totals, const struct report_list *run,
                      struct block_list *blocks);
