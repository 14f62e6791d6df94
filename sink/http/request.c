#include "sink/http/request.h"

#include <assert.h>
#include <microhttpd.h>
#include <stdarg.h>

#include "core/format/json/parts.h"

static void drop_reply(struct request *request) {
    buffer_done(&request->reply);
    if (request->stream)
        request->stream->release(request->stream);
    request->stream = NULL;
}

void request_done(struct request *request) {
    assert(request);
    query_done(&request->query);
    buffer_done(&request->body);
    drop_reply(request);
}

void request_refuse(struct request *request, unsigned status, const char *format, ...) {
    assert(request);
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);

    drop_reply(request);
    request->status = status;
    buffer_putc(&request->reply, '{');
    json_put_text_member("error", error.text, &request->reply);
    buffer_puts(&request->reply, "}\n");
}

bool request_drop_abandoned(struct request *request) {
    assert(request);
    if (!request->abandoned)
        return false;
    request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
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

void request_fail(struct request *request, int code, const struct error *error) {
    assert(request);
    request_refuse(request, status_of(code), "%s", error->text);
}
