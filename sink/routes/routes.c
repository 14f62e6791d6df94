#include "sink/routes/routes.h"

#include <microhttpd.h>

#include "core/base/text.h"
#include "core/format/html.h"
#include "core/format/prometheus.h"

static int route_health(struct route_call *call) {
    buffer_puts(&call->exchange->reply, "{\"status\":\"ok\",\"version\":\"" PROCTALLY_VERSION "\"}\n");
    return 0;
}

static const struct route routes[] = {
    {"POST", "/v1/push", ACCESS_PUSH, LANE_PUSH},
    {"GET", "/v1/pull", ACCESS_READ, LANE_READ, route_pull, .of_run = true},
    {"GET", "/v1/jobs", ACCESS_READ, LANE_READ, route_jobs},
    {"GET", "/v1/history", ACCESS_READ, LANE_READ, route_history, .of_run = true},
    {"GET", "/metrics", ACCESS_READ, LANE_SCRAPE, route_metrics, PROMETHEUS_CONTENT_TYPE},
    {"GET", "/healthz", ACCESS_OPEN, LANE_NONE, route_health},
    {"GET", "/", ACCESS_OPEN, LANE_NONE, route_page, HTML_CONTENT_TYPE},
    {"GET", "/page/view", ACCESS_READ, LANE_READ, route_view, .of_run = true},
};

const struct route *route_find(const char *path) {
    FOREACH (route, routes, ELEMENTSOF(routes))
        if (text_equal(route->path, path))
            return route;
    return NULL;
}

static int call_handler(struct route_call *call) {
    const struct route *route = call->exchange->route;
    CLEANUP(run_list_done) struct run_list runs = {0};
    int r = route->of_run ? query_find_run(&call->exchange->query, call->database, &runs, &call->error) : 0;
    call->run = runs.items;
    return r < 0 ? r : route->handler(call);
}

void route_answer(struct sink *sink, struct database *database, struct exchange *exchange) {
    struct route_call call = {sink, database, .exchange = exchange};
    if (database)
        database_begin(database);
    int r = call_handler(&call);
    if (database && database_end(database, &call.error) < 0)
        r = error_wrap(&call.error, -EIO, "cannot read the store: ");
    if (r < 0)
        exchange_fail(exchange, r, &call.error);
    else
        exchange->status = MHD_HTTP_OK;
}
