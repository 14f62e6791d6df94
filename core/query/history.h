/* Values over time, as the sink, the state directory and every chart know them. */
#pragma once

#include "core/model/value.h"

struct history_point {
    int64_t time_ms;
    int64_t elapsed_ms; /* rates use this, since the wall clock can step */
    struct value value;
    bool sampled; /* it was read between two reports, or by one that thinning has dropped */
};

/* One series of one attempt, oldest point first. Add with APPEND. */
struct history_line {
    char *worker, *attempt, *key;
    struct history_point *items;
    size_t count, capacity;
};

/* Starts as {0}, or with `wants_samples` set. Without samples, the lines of an attempt have their points at
 * the same moments, but a peak may be missing. */
struct history {
    struct history_line *items;
    size_t count, capacity;
    bool wants_samples;
};

/* Frees the lines. The history can then be filled again. */
void history_done(struct history *history);

/* Adds an empty line. The pointer holds until the next line is added. */
struct history_line *history_add_line(struct history *history, const char *worker, const char *attempt,
                                      const char *key);

/* Puts sampled points, oldest first, in their places among the line's. One that the line has is left out. */
void history_merge_samples(struct history_line *line, const struct history_point *samples, size_t count);
