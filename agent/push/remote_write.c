/* Pushes by Prometheus remote write. Each report becomes one sample of each of its worker's series. */
#include "core/format/prometheus/remote_write.h"
#include "agent/push/receiver.h"
#include "core/base/clock.h"
#include "core/model/worker_key.h"

#define TIMESTAMP_KEPT_MS 600000

/* A clock that is further ahead than this is taken to be wrong. */
#define AHEAD_MAX_MS 60000

/* The notes hold each worker's last timestamp, and under this key how far the receiver's wall clock is ahead
 * of our monotonic one. */
#define RECEIVER_CLOCK_KEY ""

/* Returns -1 until the receiver has sent a Date header. */
static int64_t receiver_now_ms(const struct series_map *notes) {
    const struct value *offset = series_map_get(notes, RECEIVER_CLOCK_KEY);
    return offset ? offset->integer + clock_monotonic_ns() / NS_PER_MS : -1;
}

/* A series takes one sample a millisecond, in order, so one sample from the future shuts out all that follow
 * it. When our clock has stepped, a sample is therefore dated by the time that has really passed since the
 * last one. The receiver's clock tells a wrong step from a correction. */
static int64_t choose_time_ms(const struct push_item *item, int64_t last_ms, int64_t receiver_ms) {
    const struct packed_report *report = item->report, *previous = item->previous;
    if (receiver_ms < 0)
        return MAX(report->head.time_ms, last_ms + 1);
    bool ahead = report->head.time_ms - receiver_ms > AHEAD_MAX_MS;
    if (!ahead && last_ms - receiver_ms > TIMESTAMP_KEPT_MS)
        return report->head.time_ms; /* the earlier timestamps were the wrong ones */

    int64_t passed_ms = previous ? report->head.elapsed_ms - previous->head.elapsed_ms : 0;
    int64_t expected_ms = saturating_add(last_ms, MAX(passed_ms, 0));
    bool stepped_ahead = ahead && previous && report->head.time_ms - expected_ms > AHEAD_MAX_MS;
    if (report->head.time_ms > last_ms && !stepped_ahead)
        return report->head.time_ms;
    return MAX(last_ms + 1, MIN(expected_ms, receiver_ms));
}

static int64_t assign_timestamp(const struct push_item *item, const struct series_map *notes,
                                struct series_map *timestamps) {
    CLEANUP_FREE char *worker = worker_key_of(&item->report->head);
    const struct value *last = series_map_get(timestamps, worker) ?: series_map_get(notes, worker);
    int64_t time_ms =
        last ? choose_time_ms(item, last->integer, receiver_now_ms(notes)) : item->report->head.time_ms;
    series_map_set(timestamps, worker, value_integer(time_ms));
    return time_ms;
}

static void note_timestamps(struct push *push, const struct series_map *timestamps) {
    struct series_map *notes = push->notes;
    int64_t date_ms = push->request->response.date_ms,
            oldest_ms = (date_ms ?: clock_wall_ms()) - TIMESTAMP_KEPT_MS;
    for (size_t i = notes->count; i-- > 0;)
        if (notes->items[i].value.integer < oldest_ms)
            MAP_ERASE(notes, &notes->items[i]);
    series_map_merge(notes, timestamps, series_map_set);
    if (date_ms > 0)
        series_map_set(notes, RECEIVER_CLOCK_KEY, value_integer(date_ms - clock_monotonic_ns() / NS_PER_MS));
}

/* With no items this sends a request without samples, which serves as the probe. */
static enum push_outcome remote_write_send(struct push *push) {
    CLEANUP(series_map_done) struct series_map timestamps = {0};
    CLEANUP(buffer_done) struct buffer message = {0}, body = {0};
    buffer_puts(&message, "");
    FOREACH (item, push->items, push->count) {
        CLEANUP(report_unrefp) struct report *report = report_unpack(item->report);
        CLEANUP(report_unrefp)
        struct report *previous = item->previous ? report_unpack(item->previous) : report_ref(report);
        struct remote_write_step step = {&(struct report_list){&report, 1},
                                         &(struct report_list){&previous, 1},
                                         .time_ms = assign_timestamp(item, push->notes, &timestamps)};
        remote_write_add(&step, &message);
    }
    if (remote_write_compress(&message, &body, &push->request->error) < 0)
        return PUSH_DENIED;

    enum push_outcome outcome = batch_request_send(
        push->request, &(struct http_request){"POST", push->url, remote_write_headers, &body});
    if (outcome == PUSH_ACCEPTED)
        note_timestamps(push, &timestamps);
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
