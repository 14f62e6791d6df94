/* A pusher as an agent's output. Besides the agent's own reports it delivers the backlog that ended agents
 * have left, a part at a time, so that the cost to a short run does not grow with the spool. */
#include "agent/nesting.h"
#include "agent/push/pusher.h"
#include "agent/push/pusher_state.h"

/* How many attempts are taken over at a time. The agent's exit waits for no more than one such part. */
#define LEFTOVERS_PART 16

/* Of a backlog that is larger than one part, only this many attempts are sent with the agent's first report.
 * The rest follow if the receiver is up and the command still runs. */
#define LEFTOVERS_FIRST_ATTEMPTS 2

/* The wait for another agent's pruning, during which no cursor can be taken over. */
#define PRUNING_WAIT_NS (100 * NS_PER_MS)

static void take_leftovers(struct pusher *pusher, size_t count_max) {
    CLEANUP(cursor_list_done) struct cursor_list cursors = {0};
    if (!spool_is_usable(pusher->backlog.spool) || !spool_adopt(pusher->backlog.spool, count_max, &cursors))
        return;
    pusher->leftovers = cursors.count < count_max ? LEFTOVERS_TAKEN : LEFTOVERS_MORE;
    pusher_take_over(pusher, &cursors);
}

/* Some receivers need the whole backlog first. It is not read until they are seen to be up. */
static bool lacks_ordered_leftovers(const struct pusher *pusher) {
    return pusher->leftovers == LEFTOVERS_MORE && pusher->destination->receiver->probe &&
           spool_is_usable(pusher->backlog.spool);
}

/* Returns when to go on, or 0 for no need. */
static int64_t try_to_deliver(struct pusher *pusher) {
    struct error error;
    bool recovering = pusher->backoff.failures > 0;
    enum push_outcome outcome = PUSH_ACCEPTED;
    if (lacks_ordered_leftovers(pusher)) {
        outcome = pusher_probe(pusher, &pusher->backoff, &error);
        if (outcome == PUSH_ACCEPTED)
            take_leftovers(pusher, SIZE_MAX);
    }
    if (outcome == PUSH_ACCEPTED && lacks_ordered_leftovers(pusher))
        return clock_monotonic_ns() + PRUNING_WAIT_NS;
    if (outcome == PUSH_ACCEPTED)
        outcome = pusher_deliver(pusher, &pusher->backoff, &error);
    if (outcome != PUSH_ACCEPTED) {
        warn_once(&pusher->failing, "%s; %s", error.text,
                  backlog_is_spooled(&pusher->backlog)
                      ? "reports wait in the spool for a retry, the next agent or `proctally flush`"
                      : "with no spool, reports wait for a retry only while the agent runs");
        backlog_spill(&pusher->backlog);
        return outcome == PUSH_DENIED && pusher->closing ? 0 : pusher->backoff.next_ns;
    }
    warning_note_success(&pusher->failing);
    pusher->backoff = (struct backoff){0};
    if (recovering)
        take_leftovers(pusher, LEFTOVERS_PART); /* other agents may have ended during the outage */
    pusher->wants_leftovers = pusher->leftovers == LEFTOVERS_MORE || pusher->adopted_max < SIZE_MAX;
    return recovering || (pusher->wants_leftovers && !pusher->closing) ? clock_monotonic_ns() : 0;
}

static bool has_resumed_attempt(const struct update_list *updates) {
    FOREACH (update, updates->items, updates->count)
        if (update->first_seq > 1)
            return true;
    return false;
}

static void take_first_part(struct pusher *pusher, const struct update_list *updates) {
    /* A resumed attempt's earlier reports must go before its new ones, and may be anywhere in the backlog. */
    take_leftovers(pusher, has_resumed_attempt(updates) ? SIZE_MAX : LEFTOVERS_PART);
    if (pusher->leftovers == LEFTOVERS_MORE && !pusher->destination->receiver->probe)
        pusher->adopted_max = LEFTOVERS_FIRST_ATTEMPTS;
}

static void take_next_part(struct pusher *pusher) {
    pusher->wants_leftovers = false;
    pusher->adopted_max = SIZE_MAX;
    if (!backlog_is_pending(&pusher->backlog))
        take_leftovers(pusher, LEFTOVERS_PART);
}

static int64_t pusher_work(void *output, struct update_list *updates, bool closing) {
    struct pusher *pusher = output;
    if (pusher->leftovers == LEFTOVERS_UNSEEN)
        take_first_part(pusher, updates);
    else if (pusher->wants_leftovers && !closing)
        take_next_part(pusher);
    FOREACH (update, updates->items, updates->count)
        if (!nesting_hides(pusher->backlog.spool->destination_hash, &update->report->head))
            backlog_add_update(&pusher->backlog, update);
    if (closing && !pusher->closing)
        backoff_hurry(&pusher->backoff);
    pusher->closing = closing;

    if (!backlog_is_pending(&pusher->backlog))
        return 0;
    if (clock_monotonic_ns() >= pusher->backoff.next_ns)
        return try_to_deliver(pusher);
    backlog_spill(&pusher->backlog);
    return pusher->backoff.next_ns;
}

static void pusher_release(void *output) {
    pusher_free(output);
}

const struct output_type pusher_output = {pusher_work, pusher_release};
