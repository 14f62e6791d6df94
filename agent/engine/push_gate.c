#include "agent/engine/push_gate.h"

#include "core/base/log.h"

void push_gate_init(struct push_gate *gate, struct push_output *pushes, size_t push_count) {
    *gate = (struct push_gate){pushes, push_count, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void push_gate_done(struct push_gate *gate) {
    updates_free(gate->held);
}

/* Frees the updates. */
static void pass_on(const struct push_gate *gate, struct update *updates, bool hung) {
    FOREACH (push, gate->pushes, gate->push_count) {
        push->spool.hung = hung;
        output_thread_submit(push->thread, updates);
    }
    updates_free(updates);
}

/* Unlocks the gate before it warns. */
static void bypass_and_unlock(struct push_gate *gate) {
    pass_on(gate, TAKE_POINTER(gate->held), true);
    bool complained = TAKE_VALUE(gate->complained, true);
    pthread_mutex_unlock(&gate->lock);
    if (!complained)
        log_warning("the state directory does not respond; reports are pushed without waiting for it");
}

void push_gate_hold(struct push_gate *gate, const struct update *updates) {
    if (gate->push_count == 0)
        return;
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&gate->lock);
    for (const struct update *update = updates; update; update = update->hh.next)
        updates_put(&gate->held, update);
    gate->waiting_since_ns = gate->waiting_since_ns ?: now_ns;
    if (now_ns - gate->waiting_since_ns > PUSH_GATE_PATIENCE_NS)
        bypass_and_unlock(gate);
    else
        pthread_mutex_unlock(&gate->lock);
}

void push_gate_release(struct push_gate *gate, const struct update *updates) {
    struct update *ready = NULL;
    pthread_mutex_lock(&gate->lock);
    for (const struct update *update = updates; update; update = update->hh.next) {
        struct update *held;
        HASH_FIND_STR(gate->held, update->name.text, held);
        if (!held || held->first_seq > update->report->head.seq)
            continue;
        updates_put(&ready,
                    &(struct update){update->name, update->report, held->first_seq, update->journaled});
        held->first_seq = update->report->head.seq + 1;
        if (held->report->head.seq < held->first_seq)
            updates_remove(&gate->held, held);
    }
    pass_on(gate, ready, false);
    gate->waiting_since_ns = gate->held ? clock_monotonic_ns() : 0;
    pthread_mutex_unlock(&gate->lock);
    pthread_cond_signal(&gate->released);
}

void push_gate_drain(struct push_gate *gate, int64_t deadline_ns) {
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&gate->lock);
    while (gate->held)
        if (pthread_cond_clockwait(&gate->released, &gate->lock, CLOCK_MONOTONIC, &deadline) != 0)
            break;
    if (gate->held)
        bypass_and_unlock(gate);
    else
        pthread_mutex_unlock(&gate->lock);
}
