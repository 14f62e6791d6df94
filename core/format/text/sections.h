/* Measures as people read them: a section of lines for each subject. `run`'s summary, `dump`, `top` and the
 * web page all show these. */
#pragma once

#include "core/model/report.h"

enum section_detail {
    SECTIONS_BRIEF, /* heaps, pauses, caches and rare events: what `run`'s summary has no words of its own for
                     */
    SECTIONS_FIGURES, /* every series */
    SECTIONS_FULL,    /* and the reasons for what is approximate or absent */
};

/* Starts as {0}. Its text is as the reports gave it, so it is not yet safe for a terminal. */
struct section_list {
    struct section_line {
        const char *title; /* "Heap"; "" on the later lines of a section */
        char *name;        /* "jvm"; "" if the line has none */
        char *text;        /* "peak 186 MiB, limit 273 MiB" */
    } * items;
    size_t count, capacity;
};

void section_list_done(struct section_list *sections);

void sections_of_report(const struct report *report, enum section_detail detail,
                        struct section_list *sections);

/* `run` is the reports that were totalled. */
void sections_of_totals(const struct measures *totals, const struct report_list *run,
                        enum section_detail detail, struct section_list *sections);
