#include "sink/http/handler.h"

#include <inttypes.h>
#include <strings.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sink/http/reply.h"
#include "sink/routes/routes.h"

/* Slow pushers can hold this much in large bodies, and slow readers as much again in large replies. Small
 * ones are not counted, so ordinary pushes flow whatever others hold. */
#define HELD_BYTES_MAX (256 << 20)
#define SMALL_BYTES (32 << 10)

#define WAITING_READS_MAX 256

/* Many clients read no answer until they have sent everything, and an early answer closes the connection. So
 * a refused body is read and dropped, up to this size. */
#define DRAINED_BYTES_MAX (64 << 20)

struct request {
    struct exchange exchange;
    struct MHD_Connection *connection;
    int64_t began_ns;
    size_t received_bytes, held_bytes;
    bool surplus; /* its connection is past the limit */
};

static const char *header(const struct request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static bool is_in_lane(const struct request *request, enum lane lane) {
    return request->exchange.route && request->exchange.route->lane == lane;
}

/* Notes what the request holds now, or refuses it. One request alone may hold any amount. */
static void hold(struct server *server, struct request *request, size_t bytes) {
    size_t *held = is_in_lane(request, LANE_PUSH) ? &server->pushes_bytes : &server->reads_bytes;
    *held -= TAKE_VALUE(request->held_bytes, 0);
    if (bytes <= SMALL_BYTES)
        return;
    if (*held > 0 && *held + bytes > HELD_BYTES_MAX) {
        exchange_refuse(&request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "large requests in progress are at the limit of %d MiB; try again",
                        HELD_BYTES_MAX >> 20);
        return;
    }
    request->held_bytes = bytes;
    *held += bytes;
}

static void check_size(const struct server *server, struct exchange *exchange, uint64_t bytes) {
    int64_t limit = server->sink->options->max_body_bytes;
    if (exchange->status == 0 && bytes > (uint64_t)limit)
        exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                        "the body is larger than the limit of %" PRId64 " bytes (max_body)", limit);
}

static enum MHD_Result take_parameter(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                                      UNUSED size_t name_length, const char *value, size_t length) {
    struct exchange *exchange = context;
    struct error error;
    int r = 0;
    if (value && strlen(value) != length)
        r = error_set(&error, -EINVAL, "\"%.64s\" holds a NUL byte", name);
    else if (*name)
        r = query_set(&exchange->query, name, value ?: "", &error);
    if (r < 0)
        exchange_fail(exchange, r, &error);
    return r < 0 ? MHD_NO : MHD_YES;
}

static void check_push_headers(const struct server *server, struct request *request) {
    const char *encoding = header(request, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        exchange_refuse(&request->exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "send the body uncompressed");
    /* Any web page can make a browser post to loopback. */
    else if (!server->access->push_token && header(request, MHD_HTTP_HEADER_ORIGIN))
        exchange_refuse(&request->exchange, MHD_HTTP_FORBIDDEN, "a push from a web page needs a token");
}

/* Refuses what can be refused from the headers. */
static void admit(struct server *server, struct request *request, const char *path, const char *method) {
    struct exchange *exchange = &request->exchange;
    const struct route *route = exchange->route = route_find(path);
    request->surplus = !connections_admit(&server->connections, request->connection);
    if (request->surplus)
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "open connections are at the limit of %" PRId64 " (max_connections)",
                        server->connections.limit);
    else if (!route)
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "there is no route %.200s", path);
    else if (!text_equal(route->method, text_equal(method, "HEAD") ? "GET" : method))
        exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "%s takes %s", route->path, route->method);
    else
        access_check(server->access, route->need, header(request, MHD_HTTP_HEADER_AUTHORIZATION), exchange);

    if (exchange->status != 0 || !route)
        return;
    if (route->need == ACCESS_PUSH)
        check_push_headers(server, request);
    else if (route->need == ACCESS_READ)
        MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter, exchange);
}

static enum MHD_Result answer(struct server *server, struct request *request) {
    struct exchange *exchange = &request->exchange;
    buffer_done(&exchange->body);
    bool push = is_in_lane(request, LANE_PUSH);
    hold(server, request,
         push               ? 0
         : exchange->stream ? exchange->stream->memory_bytes
                            : exchange->reply.length);
    _Atomic int64_t *stats = server->sink->stats.values;
    stats[STAT_PUSHES] += push;
    stats[STAT_PUSH_BYTES] += push ? (int64_t)request->received_bytes : 0;
    stats[STAT_SCRAPES] += is_in_lane(request, LANE_SCRAPE);
    stats[STAT_REJECTED_REQUESTS] += exchange->status != MHD_HTTP_OK;
    return reply_send(request->connection, exchange, server->stopping || request->surplus);
}

static enum MHD_Result begin(struct server *server, struct request *request, const char *path,
                             const char *method) {
    admit(server, request, path, method);
    uint64_t announced = strtoull(header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0", NULL, 10);
    check_size(server, &request->exchange, announced);
    if (request->exchange.status != 0 &&
        (announced > DRAINED_BYTES_MAX || header(request, MHD_HTTP_HEADER_EXPECT)))
        return answer(server, request);
    return MHD_YES;
}

static enum MHD_Result receive(struct server *server, struct request *request, const char *bytes,
                               size_t length) {
    struct exchange *exchange = &request->exchange;
    request->received_bytes += length;
    check_size(server, exchange, request->received_bytes);
    if (exchange->status == 0)
        hold(server, request, request->received_bytes);
    if (exchange->status == 0) {
        buffer_append(&exchange->body, bytes, length);
        return MHD_YES;
    }
    buffer_done(&exchange->body);
    hold(server, request, 0);
    return request->received_bytes > DRAINED_BYTES_MAX ? MHD_NO : MHD_YES;
}

/* Returns true if a lane has taken the request. Otherwise it has been answered. */
static bool dispatch(struct server *server, struct request *request) {
    struct exchange *exchange = &request->exchange;
    enum lane lane = exchange->route->lane;
    if (server->stopping) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the sink is stopping");
    } else if (lane == LANE_NONE) {
        route_answer(server->sink, NULL, exchange);
    } else if (lane != LANE_PUSH && server->sink->lanes[lane].length >= WAITING_READS_MAX) {
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "waiting reads are at the limit of %d",
                        WAITING_READS_MAX);
    } else {
        server->sink->stats.values[STAT_QUEUE_DEPTH] += lane == LANE_PUSH;
        connection_set_waiting(request->connection, exchange);
        MHD_suspend_connection(request->connection);
        queue_put(&server->sink->lanes[lane], exchange);
        return true;
    }
    return false;
}

/* Called once with the headers, then with each piece of the body, then with none; and again on resuming. */
enum MHD_Result request_step(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, UNUSED const char *version, const char *bytes,
                             size_t *length, void **state) {
    struct server *server = context;
    struct request *request = *state;
    if (!request) {
        *state = request = NEW(struct request);
        *request = (struct request){{.query = QUERY_EMPTY}, connection, clock_monotonic_ns()};
        server->requests++;
        return begin(server, request, path, method);
    }
    if (*length > 0)
        return receive(server, request, bytes, TAKE_VALUE(*length, 0));
    if (request->exchange.status == 0 && dispatch(server, request))
        return MHD_YES;
    return answer(server, request);
}

void request_resume(struct server *server, struct exchange *chain) {
    for (; chain; chain = chain->next) {
        struct request *request = CONTAINER_OF(chain, struct request, exchange);
        server->sink->stats.values[STAT_QUEUE_DEPTH] -= is_in_lane(request, LANE_PUSH);
        connection_set_waiting(request->connection, NULL);
        MHD_resume_connection(request->connection);
    }
}

void request_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason) {
    struct server *server = context;
    struct request *request = TAKE_POINTER(*state);
    if (!request)
        return;
    bool push = is_in_lane(request, LANE_PUSH);
    if (reason == MHD_REQUEST_TERMINATED_COMPLETED_OK && (push || is_in_lane(request, LANE_SCRAPE)))
        stats_observe(&server->sink->stats, push ? LATENCY_PUSH : LATENCY_SCRAPE,
                      clock_monotonic_ns() - request->began_ns);
    hold(server, request, 0);
    connection_note_served(connection);
    server->requests--;
    exchange_done(&request->exchange);
    free(request);
}
