#include "agent/push/pusher.h"

#include "agent/push/pusher_state.h"
#include "core/http/url.h"

/* One request to an ordered receiver holds reports no further apart in time than this. */
#define ORDERED_SPAN_MS 300000

/* A request that is answered within this time could have been twice as large. */
#define PROMPT_ANSWER_NS (5 * NS_PER_S)

/* The reports for one request. */
struct batch {
    struct courier *courier;
    struct backoff *backoff;
    struct error *error;
    struct parcel *items;
    size_t count, capacity, series;
};

struct courier *courier_new(const struct destination *destination, struct spool *spool, int cancel_fd,
                            struct output_tally *tally) {
    struct courier *courier = NEW(struct courier);
    courier->destination = destination;
    courier->debts = (struct debts){destination->receiver, spool, tally};
    courier->client = http_client_new(&destination->http, cancel_fd);
    courier->shown_url = url_redact(destination->url);
    courier->reports_max = courier->timely_max = destination->receiver->reports_max;
    courier->orphans_max = SIZE_MAX;
    return courier;
}

void courier_free(struct courier *courier) {
    debts_done(&courier->debts);
    http_client_free(courier->client);
    series_map_done(&courier->notes);
    free(courier->shown_url);
    free(courier);
}

void courier_take_over(struct courier *courier, const struct cursor_list *cursors) {
    debts_add_cursors(&courier->debts, cursors);
}

struct courier_counts courier_count(const struct courier *courier) {
    return courier->counts;
}

static void count_dropped(struct courier *courier, size_t count) {
    courier->counts.dropped += (int64_t)count;
    courier->debts.tally->dropped_reports += (int64_t)count;
}

/* A report that is refused without a verdict can go only if a later one will make up for it. */
static void conclude(struct courier *courier, const struct push *push, size_t refused) {
    bool unjudged = refused > 0 && push->unjudged;
    size_t set_aside = 0;
    FOREACH (parcel, push->parcels, push->count) {
        if (unjudged && debts_set_aside(&courier->debts, parcel))
            set_aside++;
        else
            debts_settle(&courier->debts, parcel);
    }
    size_t dropped = refused - set_aside;
    count_dropped(courier, dropped);
    courier->counts.delivered += (int64_t)(push->count - refused);
    courier->counts.set_aside += (int64_t)set_aside;

    if (dropped > 0)
        trouble_warn(&courier->refusing, "%s refused %zu report%s, now dropped: %s", courier->shown_url,
                     dropped, dropped == 1 ? "" : "s", push->error.text);
    else
        trouble_ease(&courier->refusing);
    if (set_aside > 0)
        trouble_warn(&courier->setting_aside,
                     "%s refused an attempt's last report: %s; it stays in the spool for `proctally flush`",
                     courier->shown_url, push->error.text);
    else
        trouble_ease(&courier->setting_aside);
}

/* Without this, a request that is too large for a slow link would be tried unchanged for ever. */
static void adjust_to_pace(struct courier *courier, const struct push *push, int64_t took_ns) {
    if (push->timed_out)
        courier->timely_max = (push->count + 1) / 2;
    else if (push->response.status != 0 && took_ns < PROMPT_ANSWER_NS)
        courier->timely_max = MIN(2 * courier->timely_max, courier->destination->receiver->reports_max);
}

static void note_failure(struct batch *batch, const struct push *push) {
    error_format(batch->error, 0, "cannot push to %s: %s", batch->courier->shown_url, push->error.text);
    backoff_fail(batch->backoff, push->response.retry_after_ns, clock_monotonic_ns());
}

/* Takes several requests if one proves too large. */
static enum push_outcome send_parcels(struct batch *batch) {
    struct courier *courier = batch->courier;
    const struct receiver *receiver = courier->destination->receiver;
    bool singly = false;
    for (size_t done = 0; done < batch->count;) {
        size_t count_max = singly ? 1 : MIN(courier->reports_max, courier->timely_max);
        size_t count = MIN(batch->count - done, count_max);
        struct push push = {courier->client, courier->destination->url, batch->items + done, count,
                            &courier->notes};
        int64_t sent_ns = clock_monotonic_ns();
        enum push_outcome outcome = receiver->send(&push);
        adjust_to_pace(courier, &push, clock_monotonic_ns() - sent_ns);
        http_response_done(&push.response);

        if (outcome == PUSH_TOO_LARGE && count > 1) {
            courier->reports_max = (count + 1) / 2;
            continue;
        }
        if (outcome == PUSH_TOO_LARGE) {
            /* One report was at fault, not their number. Its neighbours may be as large. */
            courier->reports_max = receiver->reports_max;
            singly = true;
        }
        courier->debts.tally->push_failures += outcome != PUSH_ACCEPTED;
        if (outcome == PUSH_FAILED || outcome == PUSH_DENIED) {
            note_failure(batch, &push);
            return outcome;
        }
        conclude(courier, &push, outcome == PUSH_ACCEPTED ? MIN(push.refused, count) : count);
        done += count;
    }
    return PUSH_ACCEPTED;
}

static enum push_outcome batch_send(struct batch *batch) {
    enum push_outcome outcome = send_parcels(batch);
    FOREACH (parcel, batch->items, batch->count) {
        packed_report_unref(parcel->report);
        packed_report_unref(parcel->previous);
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
static bool must_travel_apart(const struct batch *batch, const struct debt *debt,
                              const struct packed_list *reports, size_t index) {
    if (batch->count == 0)
        return false;
    const struct parcel *first = &batch->items[0];
    bool backlog_edge = reports->count > 1 && (index == 0 || index == reports->count - 1);
    return backlog_edge || (first->debt != debt && (first->debt->orphan || debt->orphan)) ||
           llabs(reports->items[index]->head.time_ms - first->report->head.time_ms) > ORDERED_SPAN_MS;
}

static void collect(struct courier *courier, struct debt *debt, struct packed_list *reports) {
    struct journal_name name = debt->name;
    int r = debts_collect(&courier->debts, debt, reports);
    if (r == 0)
        return;
    CLEANUP_FREE char *path = journal_path(courier->debts.spool->folder, &name);
    if (r == -EBADMSG) {
        trouble_warn(&courier->unreadable, "%s holds no whole report, so its attempt is dropped", path);
        count_dropped(courier, 1);
    } else {
        trouble_warn(&courier->unreadable, "cannot read %s: %s; it stays in the spool", path, strerror(-r));
        courier->counts.set_aside++;
    }
}

static enum push_outcome batch_add(struct batch *batch, struct debt *debt) {
    struct courier *courier = batch->courier;
    const struct receiver *receiver = courier->destination->receiver;
    CLEANUP(packed_list_done) struct packed_list reports = {0};
    collect(courier, debt, &reports);
    for (size_t i = 0; i < reports.count; i++) {
        bool latest = i == reports.count - 1;
        size_t series = count_series(reports.items[i]);
        bool apart = receiver->ordered && must_travel_apart(batch, debt, &reports, i);
        if (apart || batch->count >= courier->reports_max || batch->series + series > receiver->series_max) {
            enum push_outcome outcome = batch_send(batch);
            if (outcome != PUSH_ACCEPTED)
                return outcome;
        }
        struct packed_report *previous = i > 0 ? reports.items[i - 1] : debt->previous;
        APPEND(batch, (struct parcel){packed_report_ref(reports.items[i]),
                                      previous ? packed_report_ref(previous) : NULL, debt, latest});
        batch->series += series;
    }
    return PUSH_ACCEPTED;
}

enum push_outcome courier_deliver(struct courier *courier, struct backoff *backoff, struct error *error) {
    struct batch batch = {courier, backoff, error};
    enum push_outcome outcome = PUSH_ACCEPTED;
    size_t orphans = 0;
    for (struct debt *debt = courier->debts.table, *next; debt && outcome == PUSH_ACCEPTED; debt = next) {
        next = debt->hh.next;
        if (debt->orphan && ++orphans > courier->orphans_max)
            continue;
        if (debt->pending && (debt->latest || spool_is_usable(courier->debts.spool)))
            outcome = batch_add(&batch, debt);
    }
    if (outcome == PUSH_ACCEPTED)
        outcome = batch_send(&batch);
    free(batch.items);
    return outcome;
}

enum push_outcome courier_probe(struct courier *courier, struct backoff *backoff, struct error *error) {
    struct push push = {courier->client, courier->destination->url, .notes = &courier->notes};
    enum push_outcome outcome = courier->destination->receiver->probe(&push);
    http_response_done(&push.response);
    if (outcome != PUSH_FAILED)
        return PUSH_ACCEPTED;
    courier->debts.tally->push_failures++;
    note_failure(&(struct batch){courier, backoff, error}, &push);
    return PUSH_FAILED;
}
