#include "agent/push/time_series.h"

#include <assert.h>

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

void time_series_encode(const struct push *push, size_t (*add)(const struct worker_step *, struct buffer *),
                        struct buffer *message, struct series_map *timestamps) {
    assert(push && add && message && timestamps);
    buffer_puts(message, "");
    FOREACH (item, push->items, push->count) {
        CLEANUP(report_unrefp) struct report *report = report_unpack(item->report);
        CLEANUP(report_unrefp)
        struct report *previous = item->previous ? report_unpack(item->previous) : report_ref(report);
        struct worker_step step = {&(struct report_list){&report, 1}, &(struct report_list){&previous, 1},
                                   .time_ms = assign_timestamp(item, push->notes, timestamps)};
        add(&step, message);
    }
}

void time_series_note_accepted(struct push *push, const struct series_map *timestamps) {
    assert(push && timestamps);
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
