/* What is left of an attempt once pruning has removed its journal: its last report. So `runs`, `usage` and
 * JOB~N reach much further back than the history does.
 *
 * Each pruning writes one file, HOST/archive/SECONDS-RANDOM, and no file is changed again. SECONDS is when
 * the newest of its journals was written. The first line has the format's version, and each other line a
 * report, after its journal's name, that journal's time and a checksum:
 *
 *   proctally archive 1
 *   c40e4f607a19fc30-7b44b8a753850fda 1798200005000 8c1f0a6e5d3b7a90 {"job":"etl",...} */
#pragma once

#include "agent/journal_name.h"
#include "core/base/buffer.h"
#include "core/base/error.h"

#define ARCHIVE_FOLDER "archive"

/* A file is counted in whole blocks of this size. */
#define ARCHIVE_BLOCK_BYTES 4096

/* Starts as {0}. */
struct archive_batch {
    struct buffer text;
    int64_t newest_ms;
};

/* Adds the last report of a journal, if it has one. */
void archive_add(struct archive_batch *batch, const char *folder, const struct journal_name *name,
                 int64_t modified_ms);

/* Writes the batch unless it is empty, and frees it. */
int archive_save(struct archive_batch *batch, const char *folder);

/* Removes the files in which every report is older than `oldest_ms`, and then the oldest until at most
 * `bytes_max` are left. Returns the bytes that are left. */
int64_t archive_trim(const char *folder, int64_t oldest_ms, int64_t bytes_max);

/* Points into the text of a file. */
struct archived_report {
    const char *json;
    size_t length;
    int64_t modified_ms;
};

/* Starts as {0}. */
struct archived_reports {
    struct archived_report *items;
    size_t count, capacity;
    struct text_list files; /* their texts */
};

void archived_reports_done(struct archived_reports *reports);

/* Adds the reports of `job`, or of all jobs if that is NULL. It warns of damaged lines, and passes over them.
 */
int archive_read(const char *folder, const char *job, struct archived_reports *reports, struct error *error);

/* Returns NULL if it is not a report. Without its series, a report is parsed several times faster. */
struct report *archived_report_parse(const struct archived_report *archived, bool with_series);
