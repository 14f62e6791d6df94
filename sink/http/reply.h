#pragma once

#include <microhttpd.h>

#include "sink/http/request.h"

/* Queues a request's answer, with the headers that its status and route call for. The request must last
 * until the request ends. */
enum MHD_Result reply_send(struct MHD_Connection *connection, struct request *request, bool then_close);
