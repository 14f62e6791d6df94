/* A courier as an agent's output. Besides the agent's own reports it delivers the backlog that ended agents
 * have left, a part at a time, so that the cost to a short run does not grow with the spool. */
#include "agent/push/nesting.h"
#include "agent/push/pusher_state.h"

/* How many attempts are taken over at a time. The agent's exit waits for no more than one such part. */
#define BACKLOG_PART 16

/* Of a backlog that is larger than one part, only this many attempts travel with the agent's first report.
 * The rest follow if the receiver is up and the command still runs. */
#define BACKLOG_FIRST_ATTEMPTS 2

/* The wait for another agent's pruning, during which no cursor can be taken over. */
#define PRUNING_WAIT_NS (100 * NS_PER_MS)

static void take_backlog(struct courier *courier, size_t count_max) {
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    if (!spool_is_usable(courier->debts.spool) || !spool_adopt(courier->debts.spool, count_max, &cursors))
        return;
    courier->backlog = cursors.count < count_max ? BACKLOG_TAKEN : BACKLOG_MORE;
    courier_take_over(courier, &cursors);
}

/* Some receivers need the whole backlog first. It is not read until they are seen to be up. */
static bool lacks_ordered_backlog(const struct courier *courier) {
    return courier->backlog == BACKLOG_MORE && courier->destination->receiver->probe &&
           spool_is_usable(courier->debts.spool);
}

/* Returns when to go on, or 0 for no need. */
static int64_t try_to_deliver(struct courier *courier) {
    struct error error;
    bool recovering = courier->backoff.failures > 0;
    enum push_outcome outcome = PUSH_ACCEPTED;
    if (lacks_ordered_backlog(courier)) {
        outcome = courier_probe(courier, &courier->backoff, &error);
        if (outcome == PUSH_ACCEPTED)
            take_backlog(courier, SIZE_MAX);
    }
    if (outcome == PUSH_ACCEPTED && lacks_ordered_backlog(courier))
        return clock_monotonic_ns() + PRUNING_WAIT_NS;
    if (outcome == PUSH_ACCEPTED)
        outcome = courier_deliver(courier, &courier->backoff, &error);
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
        take_backlog(courier, BACKLOG_PART); /* other agents may have ended during the outage */
    courier->wants_backlog = courier->backlog == BACKLOG_MORE || courier->orphans_max < SIZE_MAX;
    return recovering || (courier->wants_backlog && !courier->closing) ? clock_monotonic_ns() : 0;
}

static bool has_resumed_attempt(const struct update *updates) {
    for (const struct update *update = updates; update; update = update->hh.next)
        if (update->first_seq > 1)
            return true;
    return false;
}

static void take_first_part(struct courier *courier, const struct update *updates) {
    /* A resumed attempt's earlier reports must go before its new ones, and may be anywhere in the backlog. */
    take_backlog(courier, has_resumed_attempt(updates) ? SIZE_MAX : BACKLOG_PART);
    if (courier->backlog == BACKLOG_MORE && !courier->destination->receiver->probe)
        courier->orphans_max = BACKLOG_FIRST_ATTEMPTS;
}

static void take_next_part(struct courier *courier) {
    courier->wants_backlog = false;
    courier->orphans_max = SIZE_MAX;
    if (!debts_are_pending(&courier->debts))
        take_backlog(courier, BACKLOG_PART);
}

static int64_t courier_work(void *output, struct update *updates, bool closing) {
    struct courier *courier = output;
    if (courier->backlog == BACKLOG_UNSEEN)
        take_first_part(courier, updates);
    else if (courier->wants_backlog && !closing)
        take_next_part(courier);
    for (const struct update *update = updates; update; update = update->hh.next)
        if (!nesting_hides(courier->destination, &update->report->head))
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
