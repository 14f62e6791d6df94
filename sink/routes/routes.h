/* What the sink serves. A new route is one function, and one line in routes.c. */
#pragma once

#include "sink/http/access.h"
#include "sink/sink.h"

/* A page ends early, with a cursor, once it is this large. */
#define PAGE_BYTES_MAX (16 << 20)

/* Appends to the exchange's reply, or sets its stream. In a lane it runs inside a transaction, and need not
 * look for failures of the store. -EINVAL gives 400, and -ENOENT gives 404. */
typedef int route_handler(struct sink *sink, struct database *database, struct exchange *exchange,
                          struct error *error);

struct route {
    const char *method, *path;
    enum access_need need; /* a route that needs ACCESS_READ also takes a query */
    enum lane lane;
    route_handler *handler;   /* NULL in LANE_PUSH */
    const char *content_type; /* NULL for JSON */
};

const struct route *route_find(const char *path);

/* Runs the handler, and leaves the exchange answered. `database` is NULL in LANE_NONE. */
void route_answer(struct sink *sink, struct database *database, struct exchange *exchange);

route_handler route_pull, route_jobs, route_history, route_metrics;
