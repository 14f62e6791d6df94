/* Pushes by Prometheus remote write. */
#include "core/format/prometheus/remote_write.h"
#include "agent/push/time_series.h"

/* With no items this sends a request without samples, which serves as the probe. */
static enum push_outcome remote_write_send(struct push *push) {
    CLEANUP(series_map_done) struct series_map timestamps = {0};
    CLEANUP(buffer_done) struct buffer message = {0}, body = {0};
    time_series_encode(push, remote_write_add, &message, &timestamps);
    if (remote_write_compress(&message, &body, &push->request->error) < 0)
        return PUSH_DENIED;

    enum push_outcome outcome = batch_request_send(
        push->request, &(struct http_request){"POST", push->url, remote_write_headers, &body});
    if (outcome == PUSH_ACCEPTED)
        time_series_note_accepted(push, &timestamps);
    return push->request->response.status >= 400
               ? push_outcome_of_remote_write(push->request->response.status)
               : outcome;
}

const struct receiver receiver_remote_write = {
    .name = "remote_write",
    .reports_max = 1000,
    .series_max = 5000,
    .backlog_max = 1000,
    .ordered = true,
    .reserved_headers = http_remote_write_reserved,
    .send = remote_write_send,
    .probe = remote_write_send,
};
