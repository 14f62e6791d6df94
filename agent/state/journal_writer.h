/* The output that writes the state directory: it adds each report to its journal, makes sure that every spool
 * has a cursor for that journal, and keeps the directory within its limit. */
#pragma once

#include "agent/output.h"
#include "agent/state/spool.h"

extern const struct output_type journal_writer_output;

/* `state_dir` is copied. The other pointers must outlive the writer. */
struct journal_writer_options {
    const char *state_dir; /* as for state_dir_open */
    int64_t limit_bytes, archive_age_ns;
    struct spool *spools; /* the writer creates them on disk */
    size_t spool_count;
    struct output_counters *counters;

    /* Called after each round of updates. `journaled` says which of them were written. */
    void (*written)(void *context, const struct update_list *updates);
    void *context;
};

struct journal_writer *journal_writer_new(const struct journal_writer_options *options);
