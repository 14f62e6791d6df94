/* Where the user is in the live view. view.c changes this as keys are pressed, and draw.c shows it. */
#pragma once

#include "agent/top/table.h"

enum level {
    LEVEL_RUNS,
    LEVEL_WORKERS,
    LEVEL_DETAIL,
};

/* How the user has arranged one of the two lists. */
struct arrangement {
    struct buffer filter;
    size_t sort_column;
    bool sorted, reversed; /* until it is sorted, a list is in the source's order */
    char *chosen;          /* the name of the row under the cursor, which it follows when rows move */
    int cursor, first_shown;
};

struct view {
    struct poller *poller;
    enum level level;
    struct arrangement runs, workers;
    struct table table;
    size_t unfiltered_count;
    bool typing, helping, paused;
    int scroll; /* of the detail or the help */

    /* These follow from the size of the screen, so drawing sets them. */
    int page_lines;
    int widths[TABLE_COLUMNS_MAX]; /* 0 for a column that does not fit */
};

static inline struct arrangement *view_arrangement(struct view *view) {
    return view->level == LEVEL_RUNS ? &view->runs : &view->workers;
}
