#include "sink/http/request.h"

#include <microhttpd.h>
#include <stdarg.h>

#include "core/format/json/parts.h"

static void drop_reply(struct exchange *exchange) {
    buffer_done(&exchange->reply);
    if (exchange->stream)
        exchange->stream->release(exchange->stream);
    exchange->stream = NULL;
}

void exchange_done(struct exchange *exchange) {
    query_done(&exchange->query);
    buffer_done(&exchange->body);
    drop_reply(exchange);
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...) {
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);

    drop_reply(exchange);
    exchange->status = status;
    buffer_putc(&exchange->reply, '{');
    json_put_text_member("error", error.text, &exchange->reply);
    buffer_puts(&exchange->reply, "}\n");
}

bool exchange_drop_abandoned(struct exchange *exchange) {
    if (!exchange->abandoned)
        return false;
    exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "the client closed its connection while the request waited its turn");
    return true;
}

static unsigned status_of(int code) {
    switch (-code) {
    case EINVAL:
    case E2BIG:
        return MHD_HTTP_BAD_REQUEST;
    case ENOENT:
        return MHD_HTTP_NOT_FOUND;
    case EMSGSIZE:
        return MHD_HTTP_CONTENT_TOO_LARGE;
    case EPROTONOSUPPORT:
        return MHD_HTTP_UNPROCESSABLE_CONTENT;
    default:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
}

void exchange_fail(struct exchange *exchange, int code, const struct error *error) {
    exchange_refuse(exchange, status_of(code), "%s", error->text);
}
