#include "agent/push/pusher.h"

#include <assert.h>

#include "agent/push/pusher_state.h"
#include "core/http/url.h"

/* One request to an ordered receiver holds reports no further apart in time than this. */
#define ORDERED_SPAN_MS 300000

/* The reports that are gathered for one request, which batch_send may have to split. */
struct report_batch {
    struct pusher *pusher;
    struct backoff *backoff;
    struct error *error;
    struct push_item *items;
    size_t count, capacity, series;
    struct push push; /* the last request */
};

struct pusher *pusher_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                          struct output_counters *counters) {
    assert(destination);
    assert(spool);
    assert(counters);
    struct pusher *pusher = NEW(struct pusher);
    pusher->destination = destination;
    pusher->backlog = (struct backlog){destination->receiver, spool, counters};
    batch_sender_init(&pusher->sender, &destination->http, cancel_fd, destination->receiver->reports_max);
    pusher->shown_url = url_redact(destination->url);
    pusher->adopted_max = SIZE_MAX;
    return pusher;
}

void pusher_free(struct pusher *pusher) {
    assert(pusher);
    backlog_done(&pusher->backlog);
    batch_sender_done(&pusher->sender);
    series_map_done(&pusher->notes);
    free(pusher->shown_url);
    free(pusher);
}

void pusher_take_over(struct pusher *pusher, const struct cursor_list *cursors) {
    assert(pusher);
    assert(cursors);
    backlog_add_cursors(&pusher->backlog, cursors);
}

struct pusher_counts pusher_count(const struct pusher *pusher) {
    assert(pusher);
    return pusher->counts;
}

static void count_dropped(struct pusher *pusher, size_t count) {
    pusher->counts.dropped += (int64_t)count;
    pusher->backlog.counters->dropped_reports += (int64_t)count;
}

static enum push_outcome send_request(void *context, struct batch_request *request) {
    struct report_batch *batch = context;
    struct pusher *pusher = batch->pusher;
    batch->push = (struct push){request, pusher->destination->url, batch->items + request->first,
                                request->count, &pusher->notes};
    return pusher->destination->receiver->send(&batch->push);
}

/* A report that is refused without a verdict is dropped only if a later report will make up for it. */
static void finish_request(void *context, const struct batch_request *request, bool accepted) {
    const struct report_batch *batch = context;
    struct pusher *pusher = batch->pusher;
    const struct push *push = &batch->push;
    pusher->backlog.counters->push_failures += !accepted;
    size_t refused = accepted ? MIN(push->refused, push->count) : push->count;
    bool no_verdict = refused > 0 && push->no_verdict;
    size_t left_in_spool = 0;
    FOREACH (item, push->items, push->count) {
        if (no_verdict && backlog_leave_in_spool(&pusher->backlog, item))
            left_in_spool++;
        else
            backlog_mark_done(&pusher->backlog, item);
    }
    size_t dropped = refused - left_in_spool;
    count_dropped(pusher, dropped);
    pusher->counts.delivered += (int64_t)(push->count - refused);
    pusher->counts.left_in_spool += (int64_t)left_in_spool;
    pusher->backlog.counters->rejected_points += MIN(push->rejected_points, INT32_MAX);

    if (push->remarked)
        warn_once(&pusher->remarking, "%s %s", pusher->shown_url, request->error.text);
    else
        warning_note_success(&pusher->remarking);
    if (dropped > 0)
        warn_once(&pusher->refusing, "%s refused %zu report%s, now dropped: %s", pusher->shown_url, dropped,
                  dropped == 1 ? "" : "s", request->error.text);
    else
        warning_note_success(&pusher->refusing);
    if (left_in_spool > 0)
        warn_once(&pusher->leaving_in_spool,
                  "%s refused an attempt's last report: %s; it stays in the spool for `proctally flush`",
                  pusher->shown_url, request->error.text);
    else
        warning_note_success(&pusher->leaving_in_spool);
}

static void note_failure(struct pusher *pusher, struct error *error) {
    pusher->backlog.counters->push_failures++;
    error_prefix(error, "cannot push to %s: ", pusher->shown_url);
}

/* Empties the batch, whatever the outcome. */
static enum push_outcome send_batch(struct report_batch *batch) {
    enum push_outcome outcome =
        batch_send(&batch->pusher->sender, &(struct batch){batch->count, send_request, finish_request, batch},
                   batch->backoff, batch->error);
    if (outcome != PUSH_ACCEPTED)
        note_failure(batch->pusher, batch->error);
    FOREACH (item, batch->items, batch->count) {
        packed_report_unref(item->report);
        packed_report_unref(item->previous);
    }
    batch->count = batch->series = 0;
    return outcome;
}

static size_t count_series(const struct packed_report *report) {
    return report->layout->value_count + report->head.measures.summaries.count;
}

/* An ordered receiver refuses a whole request if one sample is too old, or older than a sample that it holds.
 * So three kinds of report get requests of their own: an attempt's earlier reports, which the receiver may
 * have taken without its answer getting through; those that an earlier agent left; and those of another age.
 */
static bool needs_new_request(const struct report_batch *batch, const struct backlog_entry *entry,
                              const struct packed_list *reports, size_t index) {
    if (batch->count == 0)
        return false;
    const struct push_item *first = &batch->items[0];
    bool backlog_edge = reports->count > 1 && (index == 0 || index == reports->count - 1);
    return backlog_edge || (first->entry != entry && (first->entry->adopted || entry->adopted)) ||
           llabs(reports->items[index]->head.time_ms - first->report->head.time_ms) > ORDERED_SPAN_MS;
}

static void collect(struct pusher *pusher, struct backlog_entry *entry, struct packed_list *reports) {
    struct journal_name name = entry->name;
    int r = backlog_collect(&pusher->backlog, entry, reports);
    if (r == 0)
        return;
    CLEANUP_FREE char *path = journal_path(pusher->backlog.spool->folder, &name);
    if (r == -EBADMSG) {
        warn_once(&pusher->unreadable, "%s holds no whole report, so its attempt is dropped", path);
        count_dropped(pusher, 1);
    } else {
        warn_once(&pusher->unreadable, "cannot read %s: %s; it stays in the spool", path, strerror(-r));
        pusher->counts.left_in_spool++;
    }
}

static enum push_outcome add_to_batch(struct report_batch *batch, struct backlog_entry *entry) {
    struct pusher *pusher = batch->pusher;
    const struct receiver *receiver = pusher->destination->receiver;
    CLEANUP(packed_list_done) struct packed_list reports = {0};
    collect(pusher, entry, &reports);
    for (size_t i = 0; i < reports.count; i++) {
        bool latest = i == reports.count - 1;
        size_t series = count_series(reports.items[i]);
        bool apart = receiver->ordered && needs_new_request(batch, entry, &reports, i);
        if (apart || batch->count >= pusher->sender.fitting_max ||
            batch->series + series > receiver->series_max) {
            enum push_outcome outcome = send_batch(batch);
            if (outcome != PUSH_ACCEPTED)
                return outcome;
        }
        struct packed_report *previous = i > 0 ? reports.items[i - 1] : entry->previous;
        APPEND(batch, (struct push_item){packed_report_ref(reports.items[i]),
                                         previous ? packed_report_ref(previous) : NULL, entry, latest});
        batch->series += series;
    }
    return PUSH_ACCEPTED;
}

enum push_outcome pusher_deliver(struct pusher *pusher, struct backoff *backoff, struct error *error) {
    assert(pusher);
    assert(backoff);
    struct report_batch batch = {pusher, backoff, error};
    enum push_outcome outcome = PUSH_ACCEPTED;
    size_t adopted = 0;
    for (struct backlog_entry *entry = backlog_first_pending(&pusher->backlog), *next;
         entry && outcome == PUSH_ACCEPTED; entry = next) {
        next = entry->hh.next;
        if (entry->adopted && ++adopted > pusher->adopted_max)
            continue;
        if (entry->pending && (entry->latest || spool_is_usable(pusher->backlog.spool)))
            outcome = add_to_batch(&batch, entry);
    }
    if (outcome == PUSH_ACCEPTED)
        outcome = send_batch(&batch);
    free(batch.items);
    return outcome;
}

enum push_outcome pusher_probe(struct pusher *pusher, struct backoff *backoff, struct error *error) {
    assert(pusher);
    assert(backoff);
    struct batch_request request = {pusher->sender.client};
    enum push_outcome outcome = pusher->destination->receiver->probe(
        &(struct push){&request, pusher->destination->url, .notes = &pusher->notes});
    http_response_done(&request.response);
    if (outcome != PUSH_FAILED)
        return PUSH_ACCEPTED;
    backoff_fail(backoff, request.response.retry_after_ns, clock_monotonic_ns());
    error_format(error, 0, "%s", request.error.text);
    note_failure(pusher, error);
    return PUSH_FAILED;
}
