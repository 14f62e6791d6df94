/* Requests to one server, over a connection that is kept between them. libcurl is loaded by the first
 * request, since linking it would cost every start 8 ms and 8 MiB. */
#pragma once

#include "core/base/cleanup.h"
#include "core/http/options.h"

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

/* Returns 0 once the server has answered, whatever the status, and -ECANCELED when given up. Secrets are
 * read for each request, so they can be rotated. Redirects are not followed. */
int http_client_send(struct http_client *client, const struct http_request *request,
                     struct http_response *response, struct error *error);
