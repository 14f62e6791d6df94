/* What the sink serves. A new route is one function, and one line in routes.c. */
#pragma once

#include "sink/http/access.h"
#include "sink/sink.h"
#include "sink/store/scan.h"

/* What a handler works with. */
struct route_call {
    struct sink *sink;
    struct database *database; /* inside a transaction; NULL for ROLE_SERVER */
    const struct run *run;     /* the one that the query means, for a route that is `of_run` */
    struct request *request;
    struct error error;
    struct buffer damaged; /* the entries of the reply's "damaged" */
    size_t damaged_count;
};

/* Appends to the request's reply, or sets its stream. It need not look for failures of the store. -EINVAL
 * gives 400, and -ENOENT gives 404. */
typedef int route_handler(struct route_call *call);

struct route {
    const char *method, *path;
    enum access_need need; /* a route that needs ACCESS_READ also takes a query */
    enum thread_role role;
    route_handler *handler;   /* NULL for ROLE_WRITER */
    const char *content_type; /* NULL for JSON */
    bool of_run;
    bool cuts; /* of a run with no id, it takes the latest part unless the query names another */
};

const struct route *route_find(const char *path);

/* Runs the handler, and leaves the request answered. `database` is NULL for ROLE_SERVER. */
void route_answer(struct sink *sink, struct database *database, struct request *request);

/* Counts and logs the damage that a scan of that run has met, and names it in a JSON reply. */
void route_note_damage(struct route_call *call, const struct run *run, const struct scan *scan);

route_handler route_pull, route_jobs, route_runs, route_usage, route_history, route_metrics, route_web,
    route_view, route_web_jobs, route_web_runs, route_web_neighbours, route_web_comparison, route_web_usage;
