/* Within the source reader: what dump files and state directories have in common. Each lists its attempts,
 * and local.c chooses among them as a sink would. */
#pragma once

#include "agent/source/kind.h"
#include "agent/state/archive.h"
#include "agent/state/journal.h"

struct listed_attempt {
    struct report *report; /* its latest; from a journal, the series may be missing */
    const char *folder;    /* the host's folder that has its journal, or NULL if it has none */
    struct journal_name name;
    const struct archived_report *archived; /* NULL unless its journal has been pruned */
    int64_t start_rank;                     /* higher for a later start */
    int64_t silence_ms;                     /* since its last report */
};

/* Starts as {0}, and holds a reference to each report. */
struct attempt_listing {
    struct listed_attempt *items;
    size_t count, capacity;
    struct text_list folders;
    struct archived_reports archived;
};

/* Each adds at least the attempts of `job`, or of all jobs if that is NULL. */
int source_list_file(struct source *source, struct attempt_listing *listing, struct error *error);
int source_list_directory(const char *path, const char *job, struct attempt_listing *listing,
                          struct error *error);

/* Adds those in the archives of the folders that source_list_directory has found. */
int source_list_archives(const char *job, struct attempt_listing *listing, struct error *error);

/* Takes the reference to `report`, which was in a file last written at `modified_ms`. */
static inline struct listed_attempt listed_attempt_of(struct report *report, int64_t modified_ms,
                                                      int64_t now_ms) {
    /* A report is no newer than its file. A file is dated in the future if the clock was set back. */
    return (struct listed_attempt){report, .silence_ms = llabs(now_ms - MIN(report->time_ms, modified_ms))};
}
