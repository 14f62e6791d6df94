#include "agent/push/pusher.h"

#include "agent/push/pusher_state.h"
#include "core/http/url.h"

/* One request to an ordered receiver holds reports no further apart in time than this. */
#define ORDERED_SPAN_MS 300000

/* A request that is answered within this time could have been twice as large. */
#define PROMPT_ANSWER_NS (5 * NS_PER_S)

/* The reports for one request. */
struct batch {
    struct pusher *pusher;
    struct backoff *backoff;
    struct error *error;
    struct push_item *items;
    size_t count, capacity, series;
};

struct pusher *pusher_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                          struct output_counters *counters) {
    struct pusher *pusher = NEW(struct pusher);
    pusher->destination = destination;
    pusher->backlog = (struct backlog){destination->receiver, spool, counters};
    pusher->client = http_client_new(&destination->http, cancel_fd);
    pusher->shown_url = url_redact(destination->url);
    pusher->reports_max = pusher->timely_max = destination->receiver->reports_max;
    pusher->adopted_max = SIZE_MAX;
    return pusher;
}

void pusher_free(struct pusher *pusher) {
    backlog_done(&pusher->backlog);
    http_client_free(pusher->client);
    series_map_done(&pusher->notes);
    free(pusher->shown_url);
    free(pusher);
}

void pusher_take_over(struct pusher *pusher, const struct cursor_list *cursors) {
    backlog_add_cursors(&pusher->backlog, cursors);
}

struct pusher_counts pusher_count(const struct pusher *pusher) {
    return pusher->counts;
}

static void count_dropped(struct pusher *pusher, size_t count) {
    pusher->counts.dropped += (int64_t)count;
    pusher->backlog.counters->dropped_reports += (int64_t)count;
}

/* A report that is refused without a verdict can go only if a later one will make up for it. */
static void record_answer(struct pusher *pusher, const struct push *push, size_t refused) {
    bool no_verdict = refused > 0 && push->no_verdict;
    size_t set_aside = 0;
    FOREACH (item, push->items, push->count) {
        if (no_verdict && backlog_set_aside(&pusher->backlog, item))
            set_aside++;
        else
            backlog_mark_done(&pusher->backlog, item);
    }
    size_t dropped = refused - set_aside;
    count_dropped(pusher, dropped);
    pusher->counts.delivered += (int64_t)(push->count - refused);
    pusher->counts.set_aside += (int64_t)set_aside;

    if (dropped > 0)
        warn_once(&pusher->refusing, "%s refused %zu report%s, now dropped: %s", pusher->shown_url, dropped,
                  dropped == 1 ? "" : "s", push->error.text);
    else
        warning_note_success(&pusher->refusing);
    if (set_aside > 0)
        warn_once(&pusher->setting_aside,
                  "%s refused an attempt's last report: %s; it stays in the spool for `proctally flush`",
                  pusher->shown_url, push->error.text);
    else
        warning_note_success(&pusher->setting_aside);
}

/* Without this, a request that is too large for a slow link would be tried unchanged for ever. */
static void adjust_to_pace(struct pusher *pusher, const struct push *push, int64_t took_ns) {
    if (push->timed_out)
        pusher->timely_max = (push->count + 1) / 2;
    else if (push->response.status != 0 && took_ns < PROMPT_ANSWER_NS)
        pusher->timely_max = MIN(2 * pusher->timely_max, pusher->destination->receiver->reports_max);
}

static void note_failure(struct batch *batch, const struct push *push) {
    error_format(batch->error, 0, "cannot push to %s: %s", batch->pusher->shown_url, push->error.text);
    backoff_fail(batch->backoff, push->response.retry_after_ns, clock_monotonic_ns());
}

/* Takes several requests if one proves too large. */
static enum push_outcome send_items(struct batch *batch) {
    struct pusher *pusher = batch->pusher;
    const struct receiver *receiver = pusher->destination->receiver;
    bool singly = false;
    for (size_t done = 0; done < batch->count;) {
        size_t count_max = singly ? 1 : MIN(pusher->reports_max, pusher->timely_max);
        size_t count = MIN(batch->count - done, count_max);
        struct push push = {pusher->client, pusher->destination->url, batch->items + done, count,
                            &pusher->notes};
        int64_t sent_ns = clock_monotonic_ns();
        enum push_outcome outcome = receiver->send(&push);
        adjust_to_pace(pusher, &push, clock_monotonic_ns() - sent_ns);
        http_response_done(&push.response);

        if (outcome == PUSH_TOO_LARGE && count > 1) {
            pusher->reports_max = (count + 1) / 2;
            continue;
        }
        if (outcome == PUSH_TOO_LARGE) {
            /* One report was at fault, not their number. Its neighbours may be as large. */
            pusher->reports_max = receiver->reports_max;
            singly = true;
        }
        pusher->backlog.counters->push_failures += outcome != PUSH_ACCEPTED;
        if (outcome == PUSH_FAILED || outcome == PUSH_DENIED) {
            note_failure(batch, &push);
            return outcome;
        }
        record_answer(pusher, &push, outcome == PUSH_ACCEPTED ? MIN(push.refused, count) : count);
        done += count;
    }
    return PUSH_ACCEPTED;
}

static enum push_outcome batch_send(struct batch *batch) {
    enum push_outcome outcome = send_items(batch);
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

/* An ordered receiver refuses a whole request for one sample that is too old, or that it has already passed.
 * So what runs that risk is kept from the rest: a backlog, which it may have taken without its answer getting
 * through; what an earlier agent left; and reports of another age. */
static bool needs_new_request(const struct batch *batch, const struct backlog_entry *entry,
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
        pusher->counts.set_aside++;
    }
}

static enum push_outcome batch_add(struct batch *batch, struct backlog_entry *entry) {
    struct pusher *pusher = batch->pusher;
    const struct receiver *receiver = pusher->destination->receiver;
    CLEANUP(packed_list_done) struct packed_list reports = {0};
    collect(pusher, entry, &reports);
    for (size_t i = 0; i < reports.count; i++) {
        bool latest = i == reports.count - 1;
        size_t series = count_series(reports.items[i]);
        bool apart = receiver->ordered && needs_new_request(batch, entry, &reports, i);
        if (apart || batch->count >= pusher->reports_max || batch->series + series > receiver->series_max) {
            enum push_outcome outcome = batch_send(batch);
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
    struct batch batch = {pusher, backoff, error};
    enum push_outcome outcome = PUSH_ACCEPTED;
    size_t adopted = 0;
    for (struct backlog_entry *entry = pusher->backlog.table, *next; entry && outcome == PUSH_ACCEPTED;
         entry = next) {
        next = entry->hh.next;
        if (entry->adopted && ++adopted > pusher->adopted_max)
            continue;
        if (entry->pending && (entry->latest || spool_is_usable(pusher->backlog.spool)))
            outcome = batch_add(&batch, entry);
    }
    if (outcome == PUSH_ACCEPTED)
        outcome = batch_send(&batch);
    free(batch.items);
    return outcome;
}

enum push_outcome pusher_probe(struct pusher *pusher, struct backoff *backoff, struct error *error) {
    struct push push = {pusher->client, pusher->destination->url, .notes = &pusher->notes};
    enum push_outcome outcome = pusher->destination->receiver->probe(&push);
    http_response_done(&push.response);
    if (outcome != PUSH_FAILED)
        return PUSH_ACCEPTED;
    pusher->backlog.counters->push_failures++;
    note_failure(&(struct batch){pusher, backoff, error}, &push);
    return PUSH_FAILED;
}
