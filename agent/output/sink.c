/* Pushes to a proctally sink. */
#include "agent/output/receiver.h"
#include "core/format/json_parts.h"
#include "core/http/url.h"

/* A report leaves the spool only on the sink's own word. A proxy's or another server's 200 or 400 says
 * nothing about it. */
static enum push_outcome read_verdict(struct push *push, enum push_outcome outcome) {
    const struct buffer *body = &push->response.body;
    json_auto_t *verdict = json_loadb(body->data, body->length, 0, NULL);
    const json_t *rejected = json_object_get(verdict, "rejected");
    const char *reason = json_string_value(json_object_get(json_array_get(rejected, 0), "error"));
    if (reason) {
        push->refused = json_array_size(rejected);
        error_format(&push->error, 0, "%s", reason);
        return outcome;
    }
    if (outcome == PUSH_ACCEPTED && json_object_get(verdict, "accepted"))
        return outcome;
    http_response_explain(&push->response, &push->error);
    error_prefix(&push->error, "the answer is not a proctally sink's verdict (check the URL): ");
    return PUSH_DENIED;
}

static enum push_outcome sink_send(struct push *push) {
    CLEANUP(buffer_done) struct buffer body = {0};
    json_put_opening(&body);
    json_put_name("reports", &body);
    buffer_putc(&body, '[');
    FOREACH (parcel, push->parcels, push->count) {
        json_put_comma(&body);
        json_write_report(parcel->report, &body);
    }
    buffer_puts(&body, "]}");

    static const char *const headers[] = {"Content-Type: application/json", NULL};
    CLEANUP_FREE char *url = url_join(push->url, "/v1/push");
    enum push_outcome outcome = push_request(push, &(struct http_request){"POST", url, headers, &body});
    if (outcome == PUSH_ACCEPTED || push->response.status == 400)
        return read_verdict(push, outcome);
    push->unjudged = true;
    return outcome;
}

const struct receiver receiver_sink = {
    .name = "sink",
    .reports_max = 1000,
    .series_max = 60000,
    .backlog_max = 64,
    .skips_enclosed = true,
    .send = sink_send,
};
