/* The rows of the web page's tables: a worker with its attempts summed, one attempt, or a whole run. */
#pragma once

#include "core/analysis/figures.h"
#include "core/analysis/group.h"
#include "core/analysis/worker_sums.h"

enum row_figure {
    ROW_ELAPSED_MS,
    ROW_AGE_MS,
    ROW_CPU_NS,
    ROW_CORES,
    ROW_GC_PAUSE_NS,
    ROW_GC_SHARE,
    ROW_MEMORY_BYTES,
    ROW_MEMORY_PEAK_BYTES,
    ROW_HEAP_USED_BYTES,
    ROW_READ_BYTES,
    ROW_WRITE_BYTES,
    ROW_READ_BYTES_PER_SECOND,
    ROW_WRITE_BYTES_PER_SECOND,
    ROW_GPU_SHARE,
    ROW_GPU_PEAK_BYTES,
    ROW_FIGURES,
};

/* It borrows all that it points to. */
struct view_row {
    struct report_list attempts; /* in the order that they started */
    const struct report *latest;
    const struct measures *measures; /* of all the attempts */
    bool enclosed;                   /* another worker's figures include its own */
    struct memory_figure memory;     /* the peak, whose measure every memory figure of the row has */
    double of[ROW_FIGURES];          /* NAN where nothing was measured */
};

/* A run's workers, in the order of their names. Starts as {0}, and borrows the reports. */
struct view_rows {
    struct view_row *items;
    size_t count, capacity;
    struct group_list workers;
    struct worker_sum_list sums;
};

void view_rows_compute(const struct report_list *run, struct view_rows *ret);
void view_rows_done(struct view_rows *rows);

/* Returns NULL if the run has no such worker. */
const struct view_row *view_rows_find(const struct view_rows *rows, const char *worker);

/* Rows that are borrowed. Starts as {0}. */
struct row_choice {
    const struct view_row **items;
    size_t count, capacity;
};

void row_choice_done(struct row_choice *choice);

/* Adds rows that `choice` lacks, from the highest `figure` down, until it has `count`. It takes none that
 * lacks the figure, and enclosed ones last. */
void view_rows_add_highest(const struct view_rows *rows, enum row_figure figure, size_t count,
                           struct row_choice *choice);

/* Adds the rows whose name, host or state holds `search`, in the order of a column such as "cpu_ns", or of
 * "-cpu_ns" for the highest first. Either may be NULL, and an unknown column leaves them by name. */
void view_rows_search(const struct view_rows *rows, const char *search, const char *order,
                      struct row_choice *ret);

/* `attempt` is a place in a list of reports, which the row borrows. */
struct view_row view_row_of_attempt(struct report **attempt);

/* `whole` holds the run's totals. Its memory is that of `largest`, which may be NULL. */
struct view_row view_row_of_run(const struct report_list *run, const struct report *whole,
                                const struct view_row *largest);

/* The gauge whose peak is the row's: "footprint_bytes". */
const char *view_row_memory_gauge(const struct view_row *row);

/* The attempt in which the row's memory was at its peak. */
const struct report *view_row_peak_attempt(const struct view_row *row);

/* Appends an object. */
void view_row_write(const struct view_row *row, struct buffer *out);

/* As figure_outcome, but nobody knows how a lost attempt has ended, and the words say so. */
struct outcome_text view_outcome(const struct report *report);
