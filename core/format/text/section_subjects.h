/* Within sections.c: which series stand in which section, and with what words. */
#pragma once

#include "core/base/macros.h"
#include "core/model/catalog.h"

enum part_flags {
    NEVER_ZERO = 1 << 0,

    /* `run`'s summary has its own words for the main figures, and takes only these from the sections. */
    BRIEF = 1 << 1,
    BRIEF_UNLESS_ZERO = 1 << 2,
};

/* The section of gauges is titled by whether they are live. */
#define SUBJECT_OF_GAUGES ""

/* A subject has a row for each set of labels, and a row has a part for each series: "read 4.00 MiB". */
struct subject {
    const char *title;
    struct part {
        const char *name;
        enum series_kind kind;
        unsigned flags;
        const char *before, *after;
    } parts[12];
};

/* Ends with {0}. */
extern const struct subject section_subjects[];

/* A cache has one row, whatever its tiers and levels. Its hit rate comes before these parts. */
extern const struct subject section_cache;

/* The part that shows a key, or NULL. */
const struct part *section_find_part(const char *key);
