/* Within `diff`: what its two forms share. diff.c compares two runs, and diff_baseline.c one with many. */
#pragma once

#include "agent/source/source.h"
#include "core/analysis/run_profile.h"
#include "core/format/text/grid.h"

enum diff_format {
    DIFF_TABLE,
    DIFF_JSON,
    DIFF_MARKDOWN,
};

struct diff_options {
    struct text_map limits;
    int64_t baseline; /* runs, or 0 to compare two */
    struct text_map labels;
    int format;
    struct source_options source;
};

/* Starts as {0}. */
struct diff_side {
    char *name; /* for people */
    struct report_list reports;
};

void diff_side_done(struct diff_side *side);

/* Reads the run that `name` means in `location`, which may be NULL. With `is_file`, the name is a dump
 * file's. */
int diff_side_read(const struct diff_options *options, const char *location, const char *name, bool is_file,
                   bool uncut, struct diff_side *ret, struct error *error);

/* Warns if workers failed or have not finished. */
void diff_side_warn(const struct diff_side *side);

/* What the table and Markdown show. */
struct diff_result {
    const char *names[2]; /* the first is NULL if there is nothing to compare with */
    const char *crash;    /* or NULL */
    bool judged, passes;
    const char *failures; /* what is above its limit, as a list for people; or NULL */
    struct grid *figures;
    const struct run_profile *before, *after;
    const char *not_compared; /* why there is nothing to compare with, as printable text; or NULL */
};

/* Adds a figure and its growth, as a fraction, to the text of `failures`. */
void diff_note_failure(struct buffer *failures, const char *subject, double growth);

void diff_result_write(const struct diff_result *result, enum diff_format format, struct buffer *out);
