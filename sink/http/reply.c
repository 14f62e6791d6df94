#include "sink/http/reply.h"

#include <assert.h>
#include <string.h>

#include "core/base/text.h"
#include "core/format/html/html.h"
#include "sink/routes/routes.h"

/* Other connections get their turn between two pieces. */
#define PIECE_BYTES (32 << 10)

static const struct {
    unsigned status; /* 0 for every one */
    const char *name, *value;
} headers[] = {
    {0, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
    {0, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff"},
    {MHD_HTTP_UNAUTHORIZED, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer"},
    {MHD_HTTP_TOO_MANY_REQUESTS, MHD_HTTP_HEADER_RETRY_AFTER, "5"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "5"},
};

/* The request's `reply` holds what the stream has made and the client has not yet taken. */
static ssize_t read_stream(void *context, UNUSED uint64_t position, char *into, size_t room) {
    struct request *request = context;
    struct buffer *made = &request->reply;
    struct reply_stream *stream = request->stream;
    if (stream && made->length < room && !stream->more(stream, MIN(room, PIECE_BYTES), made)) {
        stream->release(stream);
        request->stream = NULL;
    }
    size_t length = MIN(made->length, room);
    if (length == 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(into, made->data, length);
    memmove(made->data, made->data + length, made->length - length);
    buffer_truncate(made, made->length - length);
    return (ssize_t)length;
}

enum MHD_Result reply_send(struct MHD_Connection *connection, struct request *request, bool then_close) {
    assert(connection && request);
    struct MHD_Response *response =
        xcheck(request->stream ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES, read_stream,
                                                                   request, NULL)
                               : MHD_create_response_from_buffer(request->reply.length, request->reply.data,
                                                                 MHD_RESPMEM_PERSISTENT));
    const char *type = request->status == MHD_HTTP_OK ? request->route->content_type : NULL;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type ?: "application/json");
    if (text_equal(type, HTML_CONTENT_TYPE))
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, html_policy);
    FOREACH (header, headers, ELEMENTSOF(headers))
        if (header->status == 0 || header->status == request->status)
            MHD_add_response_header(response, header->name, header->value);
    if (request->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, request->route->method);
    if (then_close)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = MHD_queue_response(connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}
