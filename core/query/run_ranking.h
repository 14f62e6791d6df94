/* One page of a table of runs, in any order. It is offered every row, and keeps only those that can still be
 * on that page or before it. */
#pragma once

#include "core/query/run_rows.h"

#define RANKING_PAGE_ROWS 50

enum run_column {
    RUN_COLUMN_ACTIVITY, /* those that are running by their start, and then by the last report */
    RUN_COLUMN_JOB,
    RUN_COLUMN_RUN,
    RUN_COLUMN_STARTED,
    RUN_COLUMN_FIGURE, /* and one more for each further run_figure */
};

struct run_ranking {
    enum run_column column;
    bool falling;
    unsigned states; /* unless 0, a bit for each standing that is wanted */
    size_t page;     /* from 1 */

    size_t by_state[STANDINGS]; /* of all rows that were offered or counted */
    size_t matched;             /* those in a state that is wanted */
    struct run_rows rows;
    bool trimmed;
};

/* `order` is a column's id, after a '-' if it falls, or NULL for the latest activity first. Page 0 is the
 * first. Call run_ranking_done whatever it returned. */
int run_ranking_init(struct run_ranking *ranking, const char *order, unsigned states, size_t page,
                     struct error *error);
void run_ranking_done(struct run_ranking *ranking);

void run_ranking_offer(struct run_ranking *ranking, const struct run_row *row);

/* How many rows the page and those before it hold. A row that is known to come after so many need not be
 * offered, only counted. */
size_t run_ranking_rows_needed(const struct run_ranking *ranking);
void run_ranking_count(struct run_ranking *ranking, enum standing state, size_t rows);

/* Returns the page, which borrows from the ranking. A page past the end becomes the last. */
struct run_rows run_ranking_finish(struct run_ranking *ranking);

/* The page to show of that many rows, for one that was asked for. */
size_t ranking_clamp_page(size_t page, size_t rows);
