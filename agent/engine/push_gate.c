#include "agent/engine/push_gate.h"

#include <assert.h>
#include <uthash.h>

#include "core/base/log.h"
#include "core/model/extremes.h"

struct held_update {
    struct update update; /* its `first_seq` is the first report that has not been passed on */
    UT_hash_handle hh;
};

void push_gate_init(struct push_gate *gate, struct output_thread *const *threads, struct spool *spools,
                    size_t pusher_count) {
    assert(gate);
    *gate = (struct push_gate){threads, spools, pusher_count, PTHREAD_MUTEX_INITIALIZER,
                               PTHREAD_COND_INITIALIZER};
}

/* Empties the table, into a list that the caller releases. */
static struct update_list take_held(struct push_gate *gate) {
    struct update_list updates = {0};
    struct held_update *first = gate->held;
    HASH_CLEAR(hh, gate->held);
    for (struct held_update *held = first, *next; held; held = next) {
        next = held->hh.next;
        APPEND(&updates, held->update);
        free(held);
    }
    return updates;
}

void push_gate_done(struct push_gate *gate) {
    assert(gate);
    struct update_list updates = take_held(gate);
    update_list_done(&updates);
}

static void pass_on(const struct push_gate *gate, const struct update_list *updates, bool hung) {
    for (size_t i = 0; i < gate->pusher_count; i++) {
        gate->spools[i].hung = hung;
        output_thread_submit(gate->threads[i], updates);
    }
}

/* The warning may block, so it is given after the gate is unlocked. */
static void pass_on_unwritten_and_unlock(struct push_gate *gate) {
    CLEANUP(update_list_done) struct update_list updates = take_held(gate);
    pass_on(gate, &updates, true);
    bool warned = TAKE_VALUE(gate->warned, true);
    pthread_mutex_unlock(&gate->lock);
    if (!warned)
        log_warning("the state directory does not respond; reports are pushed without waiting for it");
}

static void hold(struct push_gate *gate, const struct update *update) {
    struct held_update *held;
    HASH_FIND_STR(gate->held, update->name.text, held);
    if (!held) {
        held = NEW(struct held_update);
        held->update = (struct update){update->name, .first_seq = update->first_seq};
        HASH_ADD_STR(gate->held, update.name.text, held);
    }
    extremes_supersede(&held->update.report, update->report);
}

void push_gate_hold(struct push_gate *gate, const struct update_list *updates) {
    assert(gate);
    assert(updates);
    if (gate->pusher_count == 0)
        return;
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&gate->lock);
    FOREACH (update, updates->items, updates->count)
        hold(gate, update);
    gate->waiting_since_ns = gate->waiting_since_ns ?: now_ns;
    if (now_ns - gate->waiting_since_ns > PUSH_GATE_WAIT_MAX_NS)
        pass_on_unwritten_and_unlock(gate);
    else
        pthread_mutex_unlock(&gate->lock);
}

/* Adds the update to `ready`, unless it has already been passed on unwritten. */
static void release(struct push_gate *gate, const struct update *written, struct update_list *ready) {
    struct held_update *held;
    HASH_FIND_STR(gate->held, written->name.text, held);
    if (!held || held->update.first_seq > written->report->head.seq)
        return;
    update_list_add(
        ready, &(struct update){written->name, written->journaled, written->report, held->update.first_seq});
    held->update.first_seq = written->report->head.seq + 1;
    if (held->update.report->head.seq < held->update.first_seq) {
        HASH_DEL(gate->held, held);
        packed_report_unref(held->update.report);
        free(held);
    }
}

void push_gate_release(struct push_gate *gate, const struct update_list *updates) {
    assert(gate);
    assert(updates);
    if (gate->pusher_count == 0)
        return;
    CLEANUP(update_list_done) struct update_list ready = {0};
    pthread_mutex_lock(&gate->lock);
    FOREACH (update, updates->items, updates->count)
        release(gate, update, &ready);
    pass_on(gate, &ready, false);
    gate->waiting_since_ns = gate->held ? clock_monotonic_ns() : 0;
    pthread_mutex_unlock(&gate->lock);
    pthread_cond_signal(&gate->released);
}

void push_gate_drain(struct push_gate *gate, int64_t deadline_ns) {
    assert(gate);
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&gate->lock);
    while (gate->held)
        if (pthread_cond_clockwait(&gate->released, &gate->lock, CLOCK_MONOTONIC, &deadline) != 0)
            break;
    if (gate->held)
        pass_on_unwritten_and_unlock(gate);
    else
        pthread_mutex_unlock(&gate->lock);
}
