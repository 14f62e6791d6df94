#include "sink/routes/routes.h"

#include <microhttpd.h>

#include "core/base/text.h"
#include "core/format/html.h"
#include "core/format/prometheus.h"
#include "sink/routes/page.h"

static int route_health(UNUSED struct sink *sink, UNUSED struct database *database, struct exchange *exchange,
                        UNUSED struct error *error) {
    buffer_puts(&exchange->reply, "{\"status\":\"ok\",\"version\":\"" PROCTALLY_VERSION "\"}\n");
    return 0;
}

static const struct route routes[] = {
    {"POST", "/v1/push", ACCESS_PUSH, LANE_PUSH},
    {"GET", "/v1/pull", ACCESS_READ, LANE_READ, route_pull},
    {"GET", "/v1/jobs", ACCESS_READ, LANE_READ, route_jobs},
    {"GET", "/v1/history", ACCESS_READ, LANE_READ, route_history},
    {"GET", "/metrics", ACCESS_READ, LANE_SCRAPE, route_metrics, PROMETHEUS_CONTENT_TYPE},
    {"GET", "/healthz", ACCESS_OPEN, LANE_NONE, route_health},
    {"GET", "/", ACCESS_OPEN, LANE_NONE, route_page, HTML_CONTENT_TYPE},
    {"GET", "/page/view", ACCESS_READ, LANE_READ, route_view},
};

const struct route *route_find(const char *path) {
    FOREACH (route, routes, ELEMENTSOF(routes))
        if (text_equal(route->path, path))
            return route;
    return NULL;
}

void route_answer(struct sink *sink, struct database *database, struct exchange *exchange) {
    struct error error;
    if (database)
        database_begin(database);
    int r = exchange->route->handler(sink, database, exchange, &error);
    if (database && database_end(database, &error) < 0)
        r = error_wrap(&error, -EIO, "cannot read the store: ");
    if (r < 0)
        exchange_fail(exchange, r, &error);
    else
        exchange->status = MHD_HTTP_OK;
}
