/* Pushes to a proctally sink. */
#include "agent/push/receiver.h"
#include "core/format/json/parts.h"
#include "core/format/json/samples.h"
#include "core/http/url.h"

/* Does each entry give a reason, and name a different one of the reports? */
static bool rejections_are_sound(const json_t *rejected, size_t count) {
    CLEANUP_FREE bool *named = xcalloc(count, sizeof(*named));
    for (size_t i = 0; i < json_array_size(rejected); i++) {
        const json_t *entry = json_array_get(rejected, i), *index = json_object_get(entry, "index");
        size_t at = json_is_integer(index) ? (size_t)json_integer_value(index) : count;
        if (at >= count || named[at] || !json_is_string(json_object_get(entry, "error")))
            return false;
        named[at] = true;
    }
    return !rejected || json_is_array(rejected);
}

/* A report leaves the spool only on the sink's own word, which accounts for every report of the request. A
 * proxy's or another server's 200 or 400 says nothing about it. */
static enum push_outcome read_verdict(struct push *push, enum push_outcome outcome) {
    const struct buffer *body = &push->request->response.body;
    json_auto_t *verdict = json_loadb(body->data, body->length, 0, NULL);
    const json_t *accepted = json_object_get(verdict, "accepted"),
                 *rejected = json_object_get(verdict, "rejected");
    if (!json_is_integer(accepted)) {
        http_response_explain(&push->request->response, &push->request->error);
        error_prefix(&push->request->error, "the answer is not a proctally sink's verdict (check the URL): ");
        return PUSH_DENIED;
    }
    size_t taken = (size_t)json_integer_value(accepted), refused = json_array_size(rejected);
    if (!rejections_are_sound(rejected, push->count) || taken != push->count - refused ||
        (outcome != PUSH_ACCEPTED && taken > 0)) {
        http_response_explain(&push->request->response, &push->request->error);
        error_prefix(&push->request->error,
                     "the verdict does not account for the %zu report%s sent: ", push->count,
                     push->count == 1 ? "" : "s");
        return PUSH_DENIED;
    }
    push->refused = refused;
    if (refused > 0)
        error_format(&push->request->error, 0, "%s",
                     json_string_value(json_object_get(json_array_get(rejected, 0), "error")));
    return outcome;
}

static enum push_outcome sink_send(struct push *push) {
    CLEANUP(buffer_done) struct buffer body = {0};
    json_put_opening(&body);
    json_put_name("reports", &body);
    buffer_putc(&body, '[');
    FOREACH (item, push->items, push->count) {
        json_put_comma(&body);
        json_write_packed(item->report, &body);
        json_add_samples(&item->report->head.samples, &body);
        /* Reports are much alike in size. Room for them all saves copying the body each time that it doubles.
         */
        if (item == push->items)
            buffer_reserve(&body, body.length * push->count);
    }
    buffer_puts(&body, "]}");

    static const char *const headers[] = {"Content-Type: application/json", NULL};
    CLEANUP_FREE char *url = url_join(push->url, "/v1/push");
    enum push_outcome outcome =
        batch_request_send(push->request, &(struct http_request){"POST", url, headers, &body});
    if (outcome == PUSH_ACCEPTED || push->request->response.status == 400)
        return read_verdict(push, outcome);
    push->no_verdict = true;
    return outcome;
}

const struct receiver receiver_sink = {
    .name = "sink",
    .reports_max = 250, /* some 350 KB, which the agent holds in memory */
    .series_max = REPORT_SERIES_MAX,
    .backlog_max = 64,
    .skips_enclosed = true,
    .ignores_repeats = true,
    .send = sink_send,
};
