/* The one way that commands read a SOURCE: a dump file, a state directory or a sink's URL. */
#pragma once

#include "agent/source/query.h"
#include "core/http/options.h"
#include "core/query/history.h"
#include "core/query/run_search.h"
#include "core/query/run_summary.h"
#include "core/query/usage_table.h"

struct source_options {
    char *state_dir;
    struct http_options http;
};

/* The fields of struct source_options, for CONFIG_INCLUDE. */
extern const struct config_field source_fields[];

struct source;

/* `location` is the SOURCE operand, or NULL for the state directory; "-" is a document on stdin. `options`
 * must outlive the source. Each call below reads afresh, so a live view keeps one source and asks again.
 *
 * Without a `location`, a source whose first answer is empty turns into the sink that PROCTALLY_SINK names,
 * logs that, and answers from there. */
int source_open(const char *location, const struct source_options *options, struct source **ret,
                struct error *error);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)

/* Makes that choice now, by whether the state directory has the job, or with NULL any job. For a caller that
 * will read from another thread. */
int source_settle(struct source *source, const char *job, struct error *error);

bool source_is_sink(const struct source *source);

/* The path or URL, for titles and messages. */
const char *source_name(const struct source *source);

/* Fills `runs`, which starts as {0}, with the newest `count_max` runs, or with all if that is 0: sorted by
 * job, and a job's newest run first. A sink adds the latest runs of as many jobs. Each part of a run with no
 * id is a run. */
int source_runs(struct source *source, size_t count_max, struct run_summary_list *runs, struct error *error);

/* Each fills `ret`, which starts as {0}. The search has no cursor, and its limit may be SIZE_MAX. A page's
 * `next` says only that there are more. */
int source_search(struct source *source, const struct run_search *search, struct run_page *ret,
                  struct error *error);
int source_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
                 struct error *error);

/* Adds a report, which may lack its series, for each attempt in the state directory that is running. */
int source_local_running(const struct source_options *options, struct report_list *reports,
                         struct error *error);

/* Adds the latest report of each attempt that matches, sorted by job, run, worker and start. A running
 * attempt that has gone quiet has the state REPORT_LOST. Returns -ENOENT, with a message, when a job, run
 * or worker was named and is not there; a source that is merely empty is no error. They are of one run a job,
 * unless the job's address is that of an array. */
int source_reports(struct source *source, const struct source_query *query, struct report_list *reports,
                   struct error *error);

/* Adds the reports of a run that source_search has listed. Returns -ENODATA if only its summary is left. */
int source_reports_of(struct source *source, const struct run_record *run, struct report_list *reports,
                      struct error *error);

/* Between these two, a local source is listed only once for any number of calls of source_reports_of. */
void source_hold(struct source *source);
void source_release(struct source *source);

/* A job's name may hold '@', so JOB@RUN_ID can have several readings. Returns how to name another one that is
 * there too, for the caller to free, or NULL. `found` is a report that `name` gave. */
char *source_other_reading(struct source *source, const char *name, const struct report *found);

/* Adds a line for each attempt and each counter, gauge or peak that matches. The query must name a job. A
 * dump file has one point a line. */
int source_history(struct source *source, const struct source_query *query, struct history *history,
                   struct error *error);
