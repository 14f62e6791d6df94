/* One request's way through the server: admitted, read, suspended while a lane has it, then answered. */
#pragma once

#include "sink/http/server.h"

/* libmicrohttpd's callbacks. `context` is the server. */
enum MHD_Result request_step(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *bytes, size_t *length,
                             void **state);
void request_end(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode reason);

/* Takes a chain of exchanges back from the lanes. */
void request_resume(struct server *server, struct exchange *chain);
