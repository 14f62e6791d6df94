/* Within the source reader: what each kind of source implements. */
#pragma once

#include "core/http/client.h"
#include "core/query/history.h"
#include "core/query/run_search.h"
#include "core/query/run_summary.h"
#include "core/query/usage_table.h"

struct source {
    const struct source_kind *kind;
    char *location;
    char *name;                 /* the location without its secrets */
    struct http_client *client; /* of a sink */
    struct buffer piped;        /* a document that can be read only once */
    int64_t modified_ms;        /* of a dump file, or when a pipe was read */
    bool is_released_sink;      /* it has refused a parameter that release 0.1.0 lacks */

    /* While `holds` is above 0, the last listing of one job is used again. */
    unsigned holds;
    struct run_listing *held;
    char *held_job;

    /* The sink to turn to if the first question finds nothing in the state directory, or NULL. */
    const char *fallback;
    const struct http_options *http;
};

/* A source_query with its job taken apart. */
struct selection {
    const char *job;    /* NULL for all */
    const char *run_id; /* NULL for each job's latest */
    const char *worker;
    const struct text_list *keys; /* never NULL */
    size_t jobs_max;
    struct part_choice part;
    bool archived; /* a state directory's archive counts too */
};

/* As the functions of source.h, but in any order, and finding nothing is no error. `history` is given one
 * run of one job, and `runs` lists those of one job, or of all if `job` is NULL. */
struct source_kind {
    int (*runs)(struct source *source, const char *job, size_t count_max, struct run_summary_list *runs,
                struct error *error);
    int (*reports)(struct source *source, const struct selection *selection, struct report_list *reports,
                   struct error *error);
    int (*history)(struct source *source, const struct selection *selection, struct history *history,
                   struct error *error);
    int (*search)(struct source *source, const struct run_search *search, struct run_page *ret,
                  struct error *error);
    int (*usage)(struct source *source, const struct usage_query *query, struct usage_table *ret,
                 struct error *error);
};

extern const struct source_kind source_file, source_directory, source_sink;
