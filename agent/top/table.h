/* The runs or the workers as rows of cells, filtered and sorted: what the screen draws, and a pipe gets. */
#pragma once

#include "agent/top/poller.h"
#include "core/base/units.h"

#define TABLE_COLUMNS_MAX 20

/* From quiet to bad, a later one is graver. */
enum tone {
    TONE_PLAIN,
    TONE_QUIET,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
    TONE_ACCENT,
};

struct column {
    const char *heading;
    int priority; /* on a narrow screen the highest goes first; 0 never does */
    enum {
        COLUMN_TEXT,
        COLUMN_FIGURE,
        COLUMN_BARS,
    } kind;
    struct units_text (*show)(double figure);
    bool only_if_measured; /* left off the screen if no row has it, as in reports of older agents */
    bool rare;             /* and then off a plain table too */
};

/* Text is as the source gave it, so it is not yet safe for a terminal. */
struct cell {
    char *text;
    double figure; /* NAN when absent */
    enum tone tone;
};

struct row {
    char *name; /* the worker, or JOB@RUN_ID */
    const struct recent_rates *rates;
    struct cell cells[TABLE_COLUMNS_MAX];
};

/* Starts as {0}. */
struct table {
    const struct column *columns;
    size_t column_count;
    struct row *items;
    size_t count, capacity;
};

void table_done(struct table *table);

void table_of_runs(const struct poller *poller, struct table *ret);

/* With no job chosen, the first column is the job. */
void table_of_workers(struct poller *poller, struct table *ret);

/* Has any row a figure in that column? */
bool table_has_figures(const struct table *table, size_t column);

enum tone table_tone(const struct report *report);

/* Keeps the rows that have `text` in a column of text, in either case. */
void table_filter(struct table *table, const char *text);

/* Text rises and figures fall, unless reversed. Absent figures always come last. Bars sort as their figure.
 */
void table_sort(struct table *table, size_t column, bool reversed);

/* Appends a plain table, without the bars. Safe to print on a terminal. */
void table_write(const struct table *table, struct buffer *out);
