/* Pushes by Prometheus remote write. Each report becomes one sample of each of its worker's series. */
#include "core/format/remote_write.h"
#include "agent/output/receiver.h"
#include "core/base/clock.h"
#include "core/model/worker_key.h"

#define STAMP_KEPT_MS 600000

/* A series takes one sample a millisecond, in order. Two reports can share one, as when a worker is replaced
 * within a tick, and the clock can step back. So the notes hold each worker's last timestamp. */
static int64_t stamp(const struct report *report, const struct series_map *notes, struct series_map *stamps) {
    CLEANUP_FREE char *worker = worker_key_of(report);
    const struct value *last = series_map_get(stamps, worker) ?: series_map_get(notes, worker);
    int64_t time_ms = last ? MAX(report->time_ms, last->integer + 1) : report->time_ms;
    series_map_set(stamps, worker, value_integer(time_ms));
    return time_ms;
}

static void note_stamps(struct series_map *notes, const struct series_map *stamps) {
    int64_t oldest_ms = clock_wall_ms() - STAMP_KEPT_MS;
    for (size_t i = notes->count; i-- > 0;)
        if (notes->items[i].value.integer < oldest_ms)
            MAP_ERASE(notes, &notes->items[i]);
    series_map_merge(notes, stamps, series_map_set);
}

static enum push_outcome remote_write_send(struct push *push) {
    CLEANUP(series_map_done) struct series_map stamps = {0};
    CLEANUP(buffer_done) struct buffer message = {0}, body = {0};
    FOREACH (parcel, push->parcels, push->count) {
        struct report *report = parcel->report, *previous = parcel->previous ?: report;
        struct remote_write_step step = {&(struct report_list){&report, 1},
                                         &(struct report_list){&previous, 1},
                                         .time_ms = stamp(report, push->notes, &stamps)};
        remote_write_add(&step, &message);
    }
    if (remote_write_compress(&message, &body, &push->error) < 0)
        return PUSH_DENIED;

    enum push_outcome outcome =
        push_request(push, &(struct http_request){"POST", push->url, remote_write_headers, &body});
    if (outcome == PUSH_ACCEPTED)
        note_stamps(push->notes, &stamps);
    return push->response.status >= 400 ? push_outcome_of_remote_write(push->response.status) : outcome;
}

const struct receiver receiver_remote_write = {
    .name = "remote_write",
    .reports_max = 1000,
    .series_max = 5000,
    .backlog_max = 1000,
    .ordered = true,
    .send = remote_write_send,
};
