#include "agent/engine/output_thread.h"

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"

/* Reached only when an output is stuck while workers come and go. */
#define QUEUE_MAX 50000

struct output_thread {
    const struct output_type *type;
    void *output;
    struct output_counters *counters;
    pthread_t id;
    bool threaded;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct update *queue;
    bool called, closing;
    int64_t deadline_ns;
};

void updates_put(struct update **table, const struct update *update) {
    struct update *entry;
    HASH_FIND_STR(*table, update->name.text, entry);
    if (!entry) {
        entry = NEW(struct update);
        entry->name = update->name;
        entry->first_seq = update->first_seq;
        HASH_ADD_STR(*table, name.text, entry);
    }
    packed_report_unref(entry->report);
    entry->report = packed_report_ref(update->report);
    entry->journaled = update->journaled;
}

static void update_free(struct update *update) {
    packed_report_unref(update->report);
    free(update);
}

void updates_remove(struct update **table, struct update *update) {
    HASH_DEL(*table, update);
    update_free(update);
}

void updates_free(struct update *table) {
    struct update *first = table;
    HASH_CLEAR(hh, table);
    for (struct update *update = first, *next; update; update = next) {
        next = update->hh.next;
        update_free(update);
    }
}

static void await_call(struct output_thread *thread, int64_t wake_ns) {
    struct timespec wake = clock_timespec(wake_ns);
    while (!thread->called) {
        if (wake_ns == 0)
            pthread_cond_wait(&thread->changed, &thread->lock);
        else if (pthread_cond_clockwait(&thread->changed, &thread->lock, CLOCK_MONOTONIC, &wake) != 0)
            break;
    }
    thread->called = false;
}

static void *output_thread_run(void *argument) {
    struct output_thread *thread = argument;
    for (int64_t wake_ns = 0;;) {
        pthread_mutex_lock(&thread->lock);
        await_call(thread, wake_ns);
        struct update *updates = TAKE_POINTER(thread->queue);
        bool closing = thread->closing;
        int64_t deadline_ns = thread->deadline_ns;
        pthread_mutex_unlock(&thread->lock);

        wake_ns = thread->type->work(thread->output, updates, closing);
        updates_free(updates);
        if (closing && (wake_ns == 0 || wake_ns >= deadline_ns))
            break;
    }
    thread->type->free(thread->output);
    return NULL;
}

struct output_thread *output_thread_start(const struct output_type *type, void *output,
                                          struct output_counters *counters) {
    struct output_thread *thread = NEW(struct output_thread);
    *thread = (struct output_thread){type, output, counters, .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    int r = thread_start(&thread->id, output_thread_run, thread);
    thread->threaded = r == 0;
    if (r < 0)
        log_warning("cannot start a thread: %s; an output gets only the last reports", strerror(-r));
    return thread;
}

static void call_and_unlock(struct output_thread *thread) {
    thread->called = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
}

void output_thread_submit(struct output_thread *thread, const struct update *updates) {
    pthread_mutex_lock(&thread->lock);
    for (const struct update *update = updates; update; update = update->hh.next) {
        updates_put(&thread->queue, update);
        if (HASH_COUNT(thread->queue) > QUEUE_MAX) {
            updates_remove(&thread->queue, thread->queue);
            thread->counters->dropped_reports++;
        }
    }
    call_and_unlock(thread);
}

void output_thread_close(struct output_thread *thread, int64_t deadline_ns) {
    pthread_mutex_lock(&thread->lock);
    thread->closing = true;
    thread->deadline_ns = deadline_ns;
    call_and_unlock(thread);
}

bool output_thread_join(struct output_thread *thread, int64_t deadline_ns) {
    struct timespec deadline = clock_timespec(deadline_ns);
    if (!thread->threaded) {
        output_thread_run(thread);
    } else if (pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
        pthread_detach(thread->id);
        return false;
    }
    updates_free(thread->queue);
    free(thread);
    return true;
}
