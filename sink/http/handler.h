/* One request's way through the server: admitted, read, suspended while another thread has it, then answered.
 */
#pragma once

#include "sink/http/access.h"
#include "sink/http/connections.h"
#include "sink/sink.h"

/* Only the main thread touches this. */
struct handler {
    struct sink *sink;
    const struct access *access;
    struct connections connections;
    size_t pushes_bytes, reads_bytes; /* held by large requests in progress */
    size_t requests;                  /* begun and not ended */
    bool stopping;
};

/* libmicrohttpd's callbacks. `context` is the handler. */
enum MHD_Result handler_step(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *bytes, size_t *length,
                             void **state);
void handler_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason);

/* Takes a chain of requests back from the other threads. */
void handler_resume(struct handler *handler, struct request *chain);
