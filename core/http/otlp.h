/* The transport of OTLP/HTTP: its URL, its headers, and what its answers mean. */
#pragma once

#include "core/http/batch.h"

/* A config_field check for the URL. If there is one, it also checks the headers in the environment. */
int otlp_check_url(const void *member, struct error *error);

/* Gives a URL without a path the usual one, and adds the headers of OTEL_EXPORTER_OTLP_METRICS_HEADERS, or
 * else of OTEL_EXPORTER_OTLP_HEADERS. What `http` already sets stays. */
void otlp_complete(char **url, struct http_options *http);

/* What a receiver says of a request that it has accepted only in part. */
struct otlp_remark {
    int64_t rejected_points;
    char text[300]; /* for a warning; "" if all is well */
};

/* As batch_request_send. It gives PUSH_FAILED only where the protocol allows a retry. */
enum push_outcome otlp_send(struct batch_request *request, const char *url, const struct buffer *body,
                            struct otlp_remark *ret_remark);
