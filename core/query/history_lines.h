/* Turns the reports of one attempt, oldest first, into a line for each key:
 *
 *   at 1 s: cpu_ns=10 rss_bytes=7   -->   cpu_ns     (1 s, 10) (2 s, 25)
 *   at 2 s: cpu_ns=25                     rss_bytes  (1 s, 7) */
#pragma once

#include "core/model/extremes.h"
#include "core/query/history.h"

/* Starts with its first three or four members set. */
struct history_lines {
    struct history *history;
    const char *worker, *attempt;
    int64_t since_ms; /* earlier samples are left out */
    size_t reports;   /* added so far */
    struct line_index {
        char *key;
        size_t line;        /* in the history */
        size_t last_report; /* the last that gave the line a point, counted from 1 */
    } * items;
    size_t count, capacity;
};

void history_lines_done(struct history_lines *lines);

/* Adds a point for each counter, gauge, peak and sample of a report. */
void history_lines_add(struct history_lines *lines, int64_t time_ms, struct moment report);
