/* Within the source reader: what each kind of source implements. */
#pragma once

#include "agent/cli/source.h"
#include "core/http/client.h"

struct source {
    const struct source_kind *kind;
    char *location;
    char *name;                 /* the location without its secrets */
    struct http_client *client; /* of a sink */
    struct buffer piped;        /* a document that can be read only once */
};

/* A source_query with its job taken apart. */
struct selection {
    const char *job;    /* NULL for all */
    const char *run_id; /* NULL for each job's latest */
    const char *worker;
    const struct text_list *keys; /* never NULL */
};

/* As the functions of source.h, but in any order, and finding nothing is no error. `history` is given one
 * run of one job. */
struct source_kind {
    int (*runs)(struct source *source, struct job_list *runs, struct error *error);
    int (*reports)(struct source *source, const struct selection *selection, struct report_list *reports,
                   struct error *error);
    int (*history)(struct source *source, const struct selection *selection, struct history *history,
                   struct error *error);
};

extern const struct source_kind source_file, source_directory, source_sink;
