#include "agent/output/courier.h"

#include "agent/output/debts.h"
#include "agent/output/nesting.h"
#include "agent/output/trouble.h"
#include "core/http/url.h"

#define ORDERED_SPAN_MS 300000

struct courier {
    const struct destination *destination;
    struct debts debts;
    struct http_client *client;
    char *shown_url;
    size_t reports_max; /* lowered when a request proves too large */
    struct series_map notes;
    int64_t delivered;
    struct trouble refusing;

    /* For a lane. */
    struct trouble failing;
    struct backoff backoff;
    bool adopted, closing;
};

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
    courier->reports_max = destination->receiver->reports_max;
    return courier;
}

void courier_free(struct courier *courier) {
    debts_done(&courier->debts);
    http_client_free(courier->client);
    series_map_done(&courier->notes);
    free(courier->shown_url);
    free(courier);
}

void courier_take_over(struct courier *courier, struct cursor_list *cursors) {
    debts_add_cursors(&courier->debts, cursors);
}

int64_t courier_delivered(const struct courier *courier) {
    return courier->delivered;
}

static void conclude(struct courier *courier, const struct push *push, size_t refused) {
    if (refused > 0)
        trouble_warn(&courier->refusing, "%s refused %zu report%s, now dropped: %s", courier->shown_url,
                     refused, refused == 1 ? "" : "s", push->error.text);
    else
        trouble_ease(&courier->refusing);
    courier->debts.tally->dropped_reports += (int64_t)refused;
    courier->delivered += (int64_t)(push->count - refused);
    FOREACH (parcel, push->parcels, push->count)
        debts_settle(&courier->debts, parcel);
}

static enum push_outcome send_parcels(struct batch *batch, const struct parcel *parcels, size_t count) {
    struct courier *courier = batch->courier;
    const struct receiver *receiver = courier->destination->receiver;
    struct push push = {courier->client, courier->destination->url, parcels, count, &courier->notes};
    enum push_outcome outcome = receiver->send(&push);
    int64_t retry_after_ns = push.response.retry_after_ns;
    http_response_done(&push.response);

    if (outcome == PUSH_TOO_LARGE && count > 1) {
        size_t half = (count + 1) / 2;
        courier->reports_max = MIN(courier->reports_max, half);
        outcome = send_parcels(batch, parcels, half);
        return outcome == PUSH_ACCEPTED ? send_parcels(batch, parcels + half, count - half) : outcome;
    }
    if (outcome == PUSH_TOO_LARGE)
        courier->reports_max = receiver->reports_max; /* one report was at fault, not their number */
    courier->debts.tally->push_failures += outcome != PUSH_ACCEPTED;
    if (outcome == PUSH_FAILED || outcome == PUSH_DENIED) {
        error_format(batch->error, 0, "cannot push to %s: %s", courier->shown_url, push.error.text);
        backoff_fail(batch->backoff, retry_after_ns, clock_monotonic_ns());
        return outcome;
    }
    conclude(courier, &push, outcome == PUSH_ACCEPTED ? MIN(push.refused, count) : count);
    return PUSH_ACCEPTED;
}

static enum push_outcome batch_send(struct batch *batch) {
    enum push_outcome outcome =
        batch->count > 0 ? send_parcels(batch, batch->items, batch->count) : PUSH_ACCEPTED;
    FOREACH (parcel, batch->items, batch->count) {
        report_unref(parcel->report);
        report_unref(parcel->previous);
    }
    batch->count = batch->series = 0;
    return outcome;
}

static size_t count_series(const struct measures *measures) {
    return measures->counters.count + measures->gauges.count + measures->peaks.count +
           measures->summaries.count;
}

/* An ordered receiver refuses a whole request for one sample that is too old, or that it has already passed.
 * So what runs that risk is kept from the rest: a backlog, which it may have taken without its answer getting
 * through; what an earlier agent left; and reports of another age. */
static bool must_travel_apart(const struct batch *batch, const struct debt *debt,
                              const struct report_list *reports, size_t index) {
    if (batch->count == 0)
        return false;
    const struct parcel *first = &batch->items[0];
    bool backlog_edge = reports->count > 1 && (index == 0 || index == reports->count - 1);
    return backlog_edge || (first->debt != debt && (first->debt->orphan || debt->orphan)) ||
           llabs(reports->items[index]->time_ms - first->report->time_ms) > ORDERED_SPAN_MS;
}

static enum push_outcome batch_add(struct batch *batch, struct debt *debt) {
    struct courier *courier = batch->courier;
    const struct receiver *receiver = courier->destination->receiver;
    CLEANUP(report_list_done) struct report_list reports = {0};
    debts_collect(&courier->debts, debt, &reports);
    for (size_t i = 0; i < reports.count; i++) {
        bool latest = i == reports.count - 1;
        size_t series = count_series(&reports.items[i]->measures);
        bool apart = receiver->ordered && must_travel_apart(batch, debt, &reports, i);
        if (apart || batch->count >= courier->reports_max || batch->series + series > receiver->series_max) {
            enum push_outcome outcome = batch_send(batch);
            if (outcome != PUSH_ACCEPTED)
                return outcome;
        }
        struct report *previous = i > 0 ? reports.items[i - 1] : debt->previous;
        APPEND(batch, (struct parcel){report_ref(reports.items[i]), previous ? report_ref(previous) : NULL,
                                      debt, latest});
        batch->series += series;
    }
    return PUSH_ACCEPTED;
}

enum push_outcome courier_deliver(struct courier *courier, struct backoff *backoff, struct error *error) {
    struct batch batch = {courier, backoff, error};
    enum push_outcome outcome = PUSH_ACCEPTED;
    for (struct debt *debt = courier->debts.table, *next; debt && outcome == PUSH_ACCEPTED; debt = next) {
        next = debt->hh.next;
        if (debt->pending)
            outcome = batch_add(&batch, debt);
    }
    if (outcome == PUSH_ACCEPTED)
        outcome = batch_send(&batch);
    free(batch.items);
    return outcome;
}

static void adopt(struct courier *courier) {
    if (courier->debts.spool->fd < 0)
        return;
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    courier->adopted = spool_adopt(courier->debts.spool, &cursors);
    courier_take_over(courier, &cursors);
}

/* Returns when to go on, or 0 for no need. */
static int64_t try_to_deliver(struct courier *courier) {
    struct error error;
    bool recovering = courier->backoff.failures > 0;
    enum push_outcome outcome = courier_deliver(courier, &courier->backoff, &error);
    if (outcome != PUSH_ACCEPTED) {
        trouble_warn(&courier->failing, "%s; %s", error.text,
                     debts_are_spooled(&courier->debts)
                         ? "reports wait in the spool for a retry, the next agent or `proctally flush`"
                         : "with no spool, reports wait for a retry only while the agent runs");
        debts_shed(&courier->debts);
        return outcome == PUSH_DENIED && courier->closing ? 0 : courier->backoff.next_ns;
    }
    trouble_ease(&courier->failing);
    courier->backoff = (struct backoff){0};
    if (recovering)
        adopt(courier); /* other agents may have ended during the outage */
    return recovering ? clock_monotonic_ns() : 0;
}

static int64_t courier_work(void *output, struct update *updates, bool closing) {
    struct courier *courier = output;
    /* What earlier agents left goes first: a worker's samples must arrive in order. */
    if (!courier->adopted)
        adopt(courier);
    for (const struct update *update = updates; update; update = update->hh.next)
        if (!nesting_hides(courier->destination, update->report))
            debts_add_update(&courier->debts, update);
    if (closing && !courier->closing)
        backoff_hurry(&courier->backoff);
    courier->closing = closing;

    if (!debts_are_pending(&courier->debts))
        return 0;
    if (clock_monotonic_ns() >= courier->backoff.next_ns)
        return try_to_deliver(courier);
    debts_shed(&courier->debts);
    return courier->backoff.next_ns;
}

static void courier_release(void *output) {
    courier_free(output);
}

const struct output_type courier_output = {courier_work, courier_release};
