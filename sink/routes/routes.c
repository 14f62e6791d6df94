#include "sink/routes/routes.h"

#include <assert.h>
#include <microhttpd.h>

#include "core/base/log.h"
#include "core/base/text.h"
#include "core/format/html/html.h"
#include "core/format/json/parts.h"
#include "core/format/prometheus/prometheus.h"
#include "sink/routes/named_run.h"

/* A reply names no more damaged attempts than this. */
#define NAMED_DAMAGE_MAX 1000

static int route_health(struct route_call *call) {
    buffer_puts(&call->request->reply, "{\"status\":\"ok\",\"version\":\"" PROCTALLY_VERSION "\"}\n");
    return 0;
}

static const struct route routes[] = {
    {"POST", "/v1/push", ACCESS_PUSH, ROLE_WRITER},
    {"GET", "/v1/pull", ACCESS_READ, ROLE_READER, route_pull, .of_run = true},
    {"GET", "/v1/jobs", ACCESS_READ, ROLE_READER, route_jobs},
    {"GET", "/v1/runs", ACCESS_READ, ROLE_READER, route_runs},
    {"GET", "/v1/usage", ACCESS_READ, ROLE_READER, route_usage},
    {"GET", "/v1/history", ACCESS_READ, ROLE_READER, route_history, .of_run = true},
    {"GET", "/metrics", ACCESS_READ, ROLE_SCRAPER, route_metrics, PROMETHEUS_CONTENT_TYPE},
    {"GET", "/healthz", ACCESS_OPEN, ROLE_SERVER, route_health},
    {"GET", "/", ACCESS_OPEN, ROLE_SERVER, route_web, HTML_CONTENT_TYPE},
    {"GET", "/page/view", ACCESS_READ, ROLE_READER, route_view, .of_run = true, .cuts = true},
    {"GET", "/page/jobs", ACCESS_READ, ROLE_READER, route_web_jobs},
    {"GET", "/page/runs", ACCESS_READ, ROLE_READER, route_web_runs},
    {"GET", "/page/neighbours", ACCESS_READ, ROLE_READER, route_web_neighbours},
    {"GET", "/page/comparison", ACCESS_READ, ROLE_READER, route_web_comparison},
    {"GET", "/page/usage", ACCESS_READ, ROLE_READER, route_web_usage},
};

const struct route *route_find(const char *path) {
    FOREACH (route, routes, ELEMENTSOF(routes))
        if (text_equal(route->path, path))
            return route;
    return NULL;
}

void route_note_damage(struct route_call *call, const struct run *run, const struct scan *scan) {
    assert(call && run && scan);
    const struct damage_list *list = scan_damage(scan);
    call->sink->stats.values[STAT_DAMAGED_READS] += (int64_t)list->count;
    for (size_t i = 0; i < list->count && call->damaged_count < NAMED_DAMAGE_MAX; i++) {
        const struct damage *damage = &list->items[i];
        log_complain(&call->sink->damage_reported,
                     "the stored data of worker \"%s\" of %s@%s is damaged; replies name all such damage",
                     damage->worker, run->job, run->run_id);
        buffer_puts(&call->damaged, call->damaged_count++ > 0 ? ",{" : "{");
        json_put_text_member("job", run->job, &call->damaged);
        json_put_text_member("run_id", run->run_id, &call->damaged);
        json_put_text_member("worker", damage->worker, &call->damaged);
        json_put_text_member("attempt", damage->attempt, &call->damaged);
        buffer_putc(&call->damaged, '}');
    }
}

/* Adds a last member to the object that the handler wrote. */
static void put_damage(const struct route_call *call) {
    struct buffer *reply = &call->request->reply;
    if (call->damaged_count == 0 || call->request->route->content_type)
        return;
    buffer_truncate(reply, (size_t)(strrchr(reply->data, '}') - reply->data));
    buffer_printf(reply, ",\"damaged\":[%s]}\n", call->damaged.data);
}

static int call_handler(struct route_call *call) {
    const struct route *route = call->request->route;
    CLEANUP(run_list_done) struct run_list runs = {0};
    int r = route->of_run
                ? named_run_find(&call->request->query, route->cuts, call->database, &runs, &call->error)
                : 0;
    call->run = runs.items;
    return r < 0 ? r : route->handler(call);
}

void route_answer(struct sink *sink, struct database *database, struct request *request) {
    assert(sink && request);
    struct route_call call = {sink, database, .request = request};
    if (database)
        database_begin(database);
    int r = call_handler(&call);
    if (r == 0)
        put_damage(&call);
    buffer_done(&call.damaged);
    if (database && database_end(database, &call.error) < 0)
        r = error_wrap(&call.error, -EIO, "cannot read the store: ");
    if (r < 0)
        request_fail(request, r, &call.error);
    else
        request->status = MHD_HTTP_OK;
}
