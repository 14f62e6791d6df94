#pragma once

#include <microhttpd.h>

#include "sink/http/request.h"

/* Queues an exchange's answer, with the headers that its status and route call for. The exchange must last
 * until the request ends. */
enum MHD_Result reply_send(struct MHD_Connection *connection, struct exchange *exchange, bool then_close);
