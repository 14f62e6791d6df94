/* Values over time, as the sink, the state directory and every chart know them. */
#pragma once

#include "core/model/value.h"

struct history_point {
    int64_t time_ms;
    int64_t elapsed_ms; /* rates use this, since the wall clock can step */
    struct value value;
};

/* One series of one attempt, oldest point first. Add with APPEND. */
struct history_line {
    char *worker, *attempt, *key;
    struct history_point *items;
    size_t count, capacity;
};

/* Starts as {0}. */
struct history {
    struct history_line *items;
    size_t count, capacity;
};

void history_done(struct history *history);

/* Adds an empty line. The pointer holds until the next line is added. */
struct history_line *history_add_line(struct history *history, const char *worker, const char *attempt,
                                      const char *key);
