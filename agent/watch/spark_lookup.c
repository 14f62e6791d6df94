#include "agent/watch/spark_lookup.h"

#include <assert.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "core/format/json/tokens.h"
#include "kernel/procfs/tcp_sockets.h"

/* The UI takes the first free port from spark.ui.port on, and tries spark.port.maxRetries more. */
#define UI_PORT_OPTION " spark.ui.port="
#define UI_PORT 4040
#define UI_PORT_RETRIES 16

#define REPLY_WAIT_NS (10 * NS_PER_S)
#define REPLY_BYTES_MAX 65536

struct spark_lookup {
    struct offload *offload;
    pid_t driver;
    long ui_port;
    struct {
        struct executor {
            pid_t pid;
            char *application_id;
        } * items;
        size_t count, capacity;
    } executors;
    char *id;
    bool has_ui;
};

struct spark_lookup *spark_lookup_new(pid_t driver, const char *command_line) {
    assert(command_line);
    const char *option = strstr(command_line, UI_PORT_OPTION);
    struct spark_lookup *lookup = NEW(struct spark_lookup);
    lookup->driver = driver;
    lookup->ui_port = option ? strtol(option + strlen(UI_PORT_OPTION), NULL, 10) : UI_PORT;
    return lookup;
}

void spark_lookup_add_executor(struct spark_lookup *lookup, pid_t pid, const char *application_id) {
    assert(lookup && application_id);
    APPEND(&lookup->executors, (struct executor){pid, xstrdup(application_id)});
}

static bool is_connected(const struct tcp_sockets *driver, pid_t executor) {
    CLEANUP(tcp_sockets_done) struct tcp_sockets sockets = {0};
    tcp_sockets_of_process(executor, &sockets);
    FOREACH (theirs, sockets.items, sockets.count)
        FOREACH (ours, driver->items, driver->count)
            if (tcp_sockets_are_peers(ours, theirs))
                return true;
    return false;
}

/* From another network namespace, the driver's address would reach some other server. */
static bool shares_network(pid_t pid) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/ns/net", pid);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 && theirs.st_ino == ours.st_ino;
}

/* This is not core/http, which would send the request to a proxy if the environment named one. */
static void fetch_applications(const struct tcp_end *server, struct buffer *reply) {
    static const char request[] = "GET /api/v1/applications HTTP/1.0\r\nHost: localhost\r\n\r\n";
    struct sockaddr_storage address;
    socklen_t length = tcp_end_address(server, &address);
    CLEANUP_CLOSE int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {REPLY_WAIT_NS / NS_PER_S};
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&address, length) < 0 ||
        send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
        return;
    for (int64_t deadline_ns = clock_monotonic_ns() + REPLY_WAIT_NS; reply->length < REPLY_BYTES_MAX;) {
        char bytes[4096];
        struct timespec left = clock_until(deadline_ns);
        ssize_t got =
            ppoll(&(struct pollfd){fd, POLLIN}, 1, &left, NULL) > 0 ? read(fd, bytes, sizeof(bytes)) : 0;
        if (got <= 0)
            return;
        buffer_append(reply, bytes, (size_t)got);
    }
}

/* [{"id": "app-20261230031200-0007", "name": "etl", "attempts": [...]}] */
static char *ask_ui(const struct tcp_end *server) {
    CLEANUP(buffer_done) struct buffer reply = {0};
    fetch_applications(server, &reply);
    const char *body = reply.data ? strstr(reply.data, "\r\n\r\n") : NULL;
    CLEANUP(json_tokens_done) struct json_tokens tokens = {0};
    struct error unused;
    if (!body || json_tokens_parse(body, strlen(body), 1, &tokens, &unused) < 0 ||
        tokens.items[0].type != JSON_ARRAY || tokens.items[0].count != 1)
        return NULL;
    const struct json_token *id = json_token_member(&tokens.items[1], "id");
    return id->type == JSON_STRING && *id->text ? xstrdup(id->text) : NULL;
}

static void lookup_run(void *argument) {
    struct spark_lookup *lookup = argument;
    CLEANUP(tcp_sockets_done) struct tcp_sockets sockets = {0};
    tcp_sockets_of_process(lookup->driver, &sockets);
    FOREACH (executor, lookup->executors.items, sockets.count > 0 ? lookup->executors.count : 0) {
        if (is_connected(&sockets, executor->pid)) {
            lookup->id = xstrdup(executor->application_id);
            return;
        }
    }
    FOREACH (each, sockets.items, shares_network(lookup->driver) ? sockets.count : 0) {
        if (each->listening && each->local.port >= lookup->ui_port &&
            each->local.port - UI_PORT_RETRIES <= lookup->ui_port) {
            lookup->has_ui = true;
            lookup->id = ask_ui(&each->local);
            return;
        }
    }
}

static void lookup_release(void *argument) {
    struct spark_lookup *lookup = argument;
    FOREACH (executor, lookup->executors.items, lookup->executors.count)
        free(executor->application_id);
    free(lookup->executors.items);
    free(lookup->id);
    free(lookup);
}

void spark_lookup_start(struct spark_lookup *lookup) {
    assert(lookup);
    lookup->offload = offload_start(lookup_run, lookup_release, lookup);
}

bool spark_lookup_finish(struct spark_lookup *lookup, char **ret_id, bool *ret_has_ui) {
    assert(lookup && ret_id && ret_has_ui);
    if (!offload_wait(lookup->offload, 0))
        return false;
    *ret_id = TAKE_POINTER(lookup->id);
    *ret_has_ui = lookup->has_ui;
    return true;
}

void spark_lookup_free(struct spark_lookup *lookup) {
    if (lookup)
        offload_release(lookup->offload);
}
