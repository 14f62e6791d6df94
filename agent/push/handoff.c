#include "agent/push/handoff.h"

#include "core/base/log.h"

void handoff_init(struct handoff *handoff, struct route *routes, size_t route_count) {
    *handoff = (struct handoff){routes, route_count, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void handoff_done(struct handoff *handoff) {
    updates_free(handoff->held);
}

/* Frees the updates. */
static void pass_on(const struct handoff *handoff, struct update *updates, bool hung) {
    FOREACH (route, handoff->routes, handoff->route_count) {
        route->spool.hung = hung;
        output_thread_submit(route->lane, updates);
    }
    updates_free(updates);
}

/* Unlocks the handoff before it warns. */
static void bypass_and_unlock(struct handoff *handoff) {
    pass_on(handoff, TAKE_POINTER(handoff->held), true);
    bool complained = TAKE_VALUE(handoff->complained, true);
    pthread_mutex_unlock(&handoff->lock);
    if (!complained)
        log_warning("the state directory does not respond; reports are pushed without waiting for it");
}

void handoff_hold(struct handoff *handoff, const struct update *updates) {
    if (handoff->route_count == 0)
        return;
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&handoff->lock);
    for (const struct update *update = updates; update; update = update->hh.next)
        updates_put(&handoff->held, update);
    handoff->waiting_since_ns = handoff->waiting_since_ns ?: now_ns;
    if (now_ns - handoff->waiting_since_ns > HANDOFF_PATIENCE_NS)
        bypass_and_unlock(handoff);
    else
        pthread_mutex_unlock(&handoff->lock);
}

void handoff_release(struct handoff *handoff, const struct update *updates) {
    struct update *ready = NULL;
    pthread_mutex_lock(&handoff->lock);
    for (const struct update *update = updates; update; update = update->hh.next) {
        struct update *held;
        HASH_FIND_STR(handoff->held, update->name.text, held);
        if (!held || held->first_seq > update->report->head.seq)
            continue;
        updates_put(&ready,
                    &(struct update){update->name, update->report, held->first_seq, update->journaled});
        held->first_seq = update->report->head.seq + 1;
        if (held->report->head.seq < held->first_seq)
            updates_remove(&handoff->held, held);
    }
    pass_on(handoff, ready, false);
    handoff->waiting_since_ns = handoff->held ? clock_monotonic_ns() : 0;
    pthread_mutex_unlock(&handoff->lock);
    pthread_cond_signal(&handoff->released);
}

void handoff_drain(struct handoff *handoff, int64_t deadline_ns) {
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&handoff->lock);
    while (handoff->held)
        if (pthread_cond_clockwait(&handoff->released, &handoff->lock, CLOCK_MONOTONIC, &deadline) != 0)
            break;
    if (handoff->held)
        bypass_and_unlock(handoff);
    else
        pthread_mutex_unlock(&handoff->lock);
}
