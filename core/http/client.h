/* Requests to one server, over a connection that is kept between them. libcurl is loaded by the first
 * request, since linking it would cost every start 8 ms and 8 MiB. */
#pragma once

#include "core/base/cleanup.h"
#include "core/http/options.h"

/* No request may allow a larger reply. It is eight times a full page of a sink. */
#define HTTP_REPLY_BYTES_MAX ((size_t)128 << 20)

struct http_request {
    const char *method; /* NULL for GET */
    const char *url;
    const char *const *headers; /* "Name: value"; ends with NULL, or is NULL */
    const struct buffer *body;  /* NULL for none */
    size_t reply_bytes_max;     /* 0 for enough to hold a verdict or an error */
};

/* Starts as {0}. */
struct http_response {
    int status;
    int64_t retry_after_ns; /* 0 when the server named no time */
    int64_t date_ms;        /* the server's clock, to a second; 0 when it gave none */
    struct buffer body;     /* `data` is never NULL once the server has answered */
};

void http_response_done(struct http_response *response);

/* Describes a response that the caller did not want: its status, the server's words and any remedy. */
void http_response_explain(const struct http_response *response, struct error *error);

struct http_client;

/* Copies `options`. A request is given up as soon as `cancel_fd`, which may be -1, is readable. One thread
 * at a time may use a client. */
struct http_client *http_client_new(const struct http_options *options, int cancel_fd);
void http_client_free(struct http_client *client);
DEFINE_CLEANUP(struct http_client *, http_client_free)

/* Returns 0 once the server has answered, whatever the status. Otherwise returns -ECANCELED when `cancel_fd`
 * ended the request, -ETIMEDOUT when the server was silent or too slow (see reply.h), -EFBIG when its reply
 * was too large, or another negative errno. Secrets are read for each request, so they can be rotated.
 * Redirects are not followed. */
int http_client_send(struct http_client *client, const struct http_request *request,
                     struct http_response *response, struct error *error);
