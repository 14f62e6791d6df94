/* One request's way through the server: admitted, read, suspended while another thread has it, then answered.
 */
#pragma once

#include "sink/http/server.h"

/* libmicrohttpd's callbacks. `context` is the server. */
enum MHD_Result handler_step(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *bytes, size_t *length,
                             void **state);
void handler_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason);

/* Takes a chain of requests back from the other threads. */
void handler_resume(struct server *server, struct request *chain);
