/* Turns an attempt's history, which is stored as a row a report, into a line a key. */
#pragma once

#include "core/model/report.h"
#include "core/query/history.h"

/* Starts with its first three members set. */
struct history_lines {
    struct history *history;
    const char *worker, *attempt;
    size_t rows;
    struct line_place {
        char *key;
        size_t line, row; /* the key's line in the history, and the last row that gave it a point */
    } * items;
    size_t count, capacity;
};

void history_lines_done(struct history_lines *lines);

/* Adds a point at those times for each counter, gauge and peak, and returns how many. */
size_t history_lines_add(struct history_lines *lines, struct history_point point,
                         const struct measures *measures);
