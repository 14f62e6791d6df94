/* Pushes metrics by OTLP/HTTP. */
#include "core/format/otlp/otlp.h"
#include "agent/push/time_series.h"
#include "core/http/otlp.h"

/* With no items this sends an empty request, which serves as the probe. */
static enum push_outcome send_metrics(struct push *push) {
    CLEANUP(series_map_done) struct series_map timestamps = {0};
    CLEANUP(buffer_done) struct buffer body = {0};
    time_series_encode(push, otlp_add, &body, &timestamps);
    struct otlp_remark remark;
    enum push_outcome outcome = otlp_send(push->request, push->url, &body, &remark);
    if (outcome != PUSH_ACCEPTED)
        return outcome;
    time_series_note_accepted(push, &timestamps);
    push->rejected_points = remark.rejected_points;
    push->remarked = *remark.text;
    error_format(&push->request->error, 0, "%s", remark.text);
    return outcome;
}

/* Much that is sent by OTLP ends in a Prometheus database, so the order matters as in remote write. */
const struct receiver receiver_otlp = {
    .name = "otlp",
    .reports_max = 1000,
    .series_max = 5000,
    .backlog_max = 1000,
    .ordered = true,
    .reserved_headers = http_otlp_reserved,
    .complete = otlp_complete,
    .send = send_metrics,
    .probe = send_metrics,
};
