/* A history sorted by attempt, beside each attempt's latest report. */
#pragma once

#include "core/model/report.h"
#include "core/query/history.h"

struct attempt_history {
    const struct report *report; /* borrowed */
    struct history lines;
};

struct attempt_histories {
    struct attempt_history *items;
    size_t count;
};

/* Makes an item with no lines for each report, in their order. */
void attempt_histories_init(struct attempt_histories *attempts, const struct report_list *reports);
void attempt_histories_done(struct attempt_histories *attempts);

/* Moves each line to its attempt, and empties `history`. The lines of other attempts are dropped. */
void attempt_histories_take(struct attempt_histories *attempts, struct history *history);

/* The position of the attempt's last point or report. */
int64_t attempt_history_end_ms(const struct attempt_history *attempt);

enum series_kind attempt_history_kind(const struct attempt_history *attempt, const char *key);

/* Adds the points that follow from the others, for drawing: a missed peak (history_figures.h), and the 0 of a
 * counter at the last report that lacked it. */
void attempt_history_add_implied(struct attempt_history *attempt);
