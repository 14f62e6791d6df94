/* A journal holds the reports of one attempt, oldest first, one a line (journal_line.h).
 * It is the latest report, the history and the content of the spool all at once, so one append updates all
 * three and a kill cannot leave them at odds. Readers pass over a line that is unfinished. They pass over a
 * damaged one too, and name its journal in a warning, once in each process.
 *
 * `folder` is a host's folder in the state directory. Each function returns 0 or a negative errno. */
#pragma once

#include "agent/journal_name.h"
#include "core/base/buffer.h"
#include "core/model/packed_report.h"

#define JOURNAL_FOLDER "reports"

/* Returns the path, for the caller to free. */
char *journal_path(const char *folder, const struct journal_name *name);

/* Takes flock's `operation` on the folder of journals, without waiting. Returns the descriptor that holds it.
 * Pruning holds it alone, so whoever shares it can move cursors without one being overlooked. */
int journal_lock_all(const char *folder, int operation);

/* What the appends of one round share. Starts as {folder, bytes_max, .directory_fd = -1}. */
struct journal_appender {
    const char *folder;
    int64_t bytes_max; /* a journal that passes this is thinned */
    int directory_fd;
    struct buffer line;
};

void journal_appender_done(struct journal_appender *appender);

/* A journal's size around an append, before any thinning. */
struct journal_growth {
    int64_t before_bytes, after_bytes;
};

/* Adds a report. `known_bytes` is the journal's size after the caller's last append, or 0 if that is unknown.
 * A journal of any other size is first checked for an unfinished line. */
int journal_append(struct journal_appender *appender, const struct journal_name *name,
                   const struct packed_report *report, int64_t known_bytes, struct journal_growth *ret);

/* Drops superseded reports until about `bytes` are left. The latest always stays, and those that stay
 * take over the extremes of the others (extremes.h). */
int journal_thin(const char *folder, const struct journal_name *name, int64_t bytes);

/* Returns -ENOENT when there is no journal, or no whole report in it. */
int journal_read_latest(const char *folder, const struct journal_name *name, struct report **ret);

/* Adds the reports whose seq is above `after_seq`; if there are over `count_max`, as many as thinning
 * would leave, with the extremes of the others. */
int journal_read(const char *folder, const struct journal_name *name, int64_t after_seq, size_t count_max,
                 struct report_list *reports);
