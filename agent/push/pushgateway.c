/* Pushes to a Prometheus Pushgateway: one group a worker, replaced by each report. */
#include "agent/push/receiver.h"
#include "core/format/prometheus/prometheus.h"
#include "core/http/url.h"

/* Always in base64, as a value in a path cannot otherwise hold a slash or be "..". */
static void add_group_label(struct buffer *path, const char *name, const char *value) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    if (!*value)
        return;
    buffer_printf(path, "/%s@base64/", name);
    const unsigned char *bytes = (const unsigned char *)value;
    for (size_t bit = 0, bits = 8 * strlen(value); bit < bits; bit += 6) {
        unsigned pair = (unsigned)bytes[bit / 8] << 8 | bytes[bit / 8 + 1];
        buffer_putc(path, digits[pair >> (10 - bit % 8) & 63]);
    }
}

static enum push_outcome pushgateway_send(struct push *push) {
    CLEANUP(report_unrefp) struct report *report = report_unpack(push->items[0].report);
    CLEANUP(buffer_done) struct buffer path = {0}, body = {0};
    buffer_puts(&path, "/metrics");
    add_group_label(&path, "job", report->job);
    add_group_label(&path, "run_id", report->run_id);
    add_group_label(&path, "worker", report->worker);
    prometheus_write(&(struct report_list){&report, 1}, PROMETHEUS_LIVE_GAUGES, &body);

    static const char *const headers[] = {"Content-Type: " PROMETHEUS_CONTENT_TYPE, NULL};
    CLEANUP_FREE char *url = url_join(push->url, path.data);
    return batch_request_send(push->request, &(struct http_request){"PUT", url, headers, &body});
}

static enum push_outcome pushgateway_probe(struct push *push) {
    CLEANUP_FREE char *url = url_join(push->url, "/-/ready");
    return batch_request_send(push->request, &(struct http_request){.url = url});
}

const struct receiver receiver_pushgateway = {
    .name = "pushgateway",
    .reports_max = 1,
    .series_max = REPORT_SERIES_MAX,
    .backlog_max = 1,
    .reserved_headers = http_pushgateway_reserved,
    .send = pushgateway_send,
    .probe = pushgateway_probe,
};
