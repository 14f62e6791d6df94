#include "sink/http/handler.h"

#include <assert.h>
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

/* A request, with what only the server's thread knows of it. */
struct transfer {
    struct request request;
    struct MHD_Connection *connection;
    int64_t began_ns;
    size_t received_bytes, held_bytes;
    bool surplus; /* its connection is past the limit */
};

static const char *header(const struct transfer *transfer, const char *name) {
    return MHD_lookup_connection_value(transfer->connection, MHD_HEADER_KIND, name);
}

static bool is_for(const struct transfer *transfer, enum thread_role role) {
    return transfer->request.route && transfer->request.route->role == role;
}

/* Notes what the request holds now, or refuses it. One request alone may hold any amount. */
static void hold(struct handler *handler, struct transfer *transfer, size_t bytes) {
    size_t *held = is_for(transfer, ROLE_WRITER) ? &handler->pushes_bytes : &handler->reads_bytes;
    *held -= TAKE_VALUE(transfer->held_bytes, 0);
    if (bytes <= SMALL_BYTES)
        return;
    if (*held > 0 && *held + bytes > HELD_BYTES_MAX) {
        request_refuse(&transfer->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "large requests in progress are at the limit of %d MiB; try again",
                       HELD_BYTES_MAX >> 20);
        return;
    }
    transfer->held_bytes = bytes;
    *held += bytes;
}

static void check_size(const struct handler *handler, struct request *request, uint64_t bytes) {
    int64_t limit = handler->sink->options->max_body_bytes;
    if (request->status == 0 && bytes > (uint64_t)limit)
        request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE,
                       "the body is larger than the limit of %" PRId64 " bytes (max_body)", limit);
}

static enum MHD_Result take_parameter(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                                      UNUSED size_t name_length, const char *value, size_t length) {
    struct request *request = context;
    struct error error;
    int r = 0;
    if (value && strlen(value) != length)
        r = error_set(&error, -EINVAL, "\"%.64s\" holds a NUL byte", name);
    else if (*name)
        r = query_set(&request->query, name, value ?: "", &error);
    if (r < 0)
        request_fail(request, r, &error);
    return r < 0 ? MHD_NO : MHD_YES;
}

static void check_push_headers(const struct handler *handler, struct transfer *transfer) {
    const char *encoding = header(transfer, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        request_refuse(&transfer->request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "send the body uncompressed");
    /* Any web page can make a browser post to loopback. */
    else if (!handler->access->push_token && header(transfer, MHD_HTTP_HEADER_ORIGIN))
        request_refuse(&transfer->request, MHD_HTTP_FORBIDDEN, "a push from a web page needs a token");
}

/* Refuses what can be refused from the headers. */
static void admit(struct handler *handler, struct transfer *transfer, const char *path, const char *method) {
    struct request *request = &transfer->request;
    const struct route *route = request->route = route_find(path);
    transfer->surplus = !connections_admit(&handler->connections, transfer->connection);
    if (transfer->surplus)
        request_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
                       "open connections are at the limit of %" PRId64 " (max_connections)",
                       handler->connections.limit);
    else if (!route)
        request_refuse(request, MHD_HTTP_NOT_FOUND, "there is no route %.200s", path);
    else if (!text_equal(route->method, text_equal(method, "HEAD") ? "GET" : method))
        request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "%s takes %s", route->path, route->method);
    else
        access_check(handler->access, route->need, header(transfer, MHD_HTTP_HEADER_AUTHORIZATION), request);

    if (request->status != 0 || !route)
        return;
    if (route->need == ACCESS_PUSH)
        check_push_headers(handler, transfer);
    else if (route->need == ACCESS_READ)
        MHD_get_connection_values_n(transfer->connection, MHD_GET_ARGUMENT_KIND, take_parameter, request);
}

static enum MHD_Result answer(struct handler *handler, struct transfer *transfer) {
    struct request *request = &transfer->request;
    buffer_done(&request->body);
    bool push = is_for(transfer, ROLE_WRITER);
    hold(handler, transfer,
         push              ? 0
         : request->stream ? request->stream->memory_bytes
                           : request->reply.length);
    _Atomic int64_t *stats = handler->sink->stats.values;
    stats[STAT_PUSHES] += push;
    stats[STAT_PUSH_BYTES] += push ? (int64_t)transfer->received_bytes : 0;
    stats[STAT_SCRAPES] += is_for(transfer, ROLE_SCRAPER);
    stats[STAT_REJECTED_REQUESTS] += request->status != MHD_HTTP_OK;
    return reply_send(transfer->connection, request, handler->stopping || transfer->surplus);
}

static enum MHD_Result begin(struct handler *handler, struct transfer *transfer, const char *path,
                             const char *method) {
    admit(handler, transfer, path, method);
    uint64_t announced = strtoull(header(transfer, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0", NULL, 10);
    check_size(handler, &transfer->request, announced);
    if (transfer->request.status != 0 &&
        (announced > DRAINED_BYTES_MAX || header(transfer, MHD_HTTP_HEADER_EXPECT)))
        return answer(handler, transfer);
    return MHD_YES;
}

static enum MHD_Result receive(struct handler *handler, struct transfer *transfer, const char *bytes,
                               size_t length) {
    struct request *request = &transfer->request;
    transfer->received_bytes += length;
    check_size(handler, request, transfer->received_bytes);
    if (request->status == 0)
        hold(handler, transfer, transfer->received_bytes);
    if (request->status == 0) {
        buffer_append(&request->body, bytes, length);
        return MHD_YES;
    }
    buffer_done(&request->body);
    hold(handler, transfer, 0);
    return transfer->received_bytes > DRAINED_BYTES_MAX ? MHD_NO : MHD_YES;
}

/* Returns true if another thread has taken the request. Otherwise it has been answered. */
static bool dispatch(struct handler *handler, struct transfer *transfer) {
    struct request *request = &transfer->request;
    enum thread_role role = request->route->role;
    if (handler->stopping) {
        request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the sink is stopping");
    } else if (role == ROLE_SERVER) {
        route_answer(handler->sink, NULL, request);
    } else if (role != ROLE_WRITER && handler->sink->queues[role].length >= WAITING_READS_MAX) {
        request_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "waiting reads are at the limit of %d",
                       WAITING_READS_MAX);
    } else {
        handler->sink->stats.values[STAT_QUEUE_DEPTH] += role == ROLE_WRITER;
        connection_set_waiting(transfer->connection, request);
        MHD_suspend_connection(transfer->connection);
        queue_put(&handler->sink->queues[role], request);
        return true;
    }
    return false;
}

/* Called once with the headers, then with each piece of the body, then with none; and again on resuming. */
enum MHD_Result handler_step(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, UNUSED const char *version, const char *bytes,
                             size_t *length, void **state) {
    assert(connection);
    struct handler *handler = context;
    struct transfer *transfer = *state;
    if (!transfer) {
        *state = transfer = NEW(struct transfer);
        *transfer = (struct transfer){{.query = QUERY_EMPTY}, connection, clock_monotonic_ns()};
        handler->requests++;
        return begin(handler, transfer, path, method);
    }
    if (*length > 0)
        return receive(handler, transfer, bytes, TAKE_VALUE(*length, 0));
    if (transfer->request.status == 0 && dispatch(handler, transfer))
        return MHD_YES;
    return answer(handler, transfer);
}

void handler_resume(struct handler *handler, struct request *chain) {
    for (; chain; chain = chain->next) {
        struct transfer *transfer = CONTAINER_OF(chain, struct transfer, request);
        handler->sink->stats.values[STAT_QUEUE_DEPTH] -= is_for(transfer, ROLE_WRITER);
        connection_set_waiting(transfer->connection, NULL);
        MHD_resume_connection(transfer->connection);
    }
}

void handler_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason) {
    assert(connection);
    struct handler *handler = context;
    struct transfer *transfer = TAKE_POINTER(*state);
    if (!transfer)
        return;
    bool push = is_for(transfer, ROLE_WRITER);
    if (reason == MHD_REQUEST_TERMINATED_COMPLETED_OK && (push || is_for(transfer, ROLE_SCRAPER)))
        stats_observe(&handler->sink->stats, push ? LATENCY_PUSH : LATENCY_SCRAPE,
                      clock_monotonic_ns() - transfer->began_ns);
    hold(handler, transfer, 0);
    connection_note_served(connection);
    handler->requests--;
    request_done(&transfer->request);
    free(transfer);
}
