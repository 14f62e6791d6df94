#include "agent/engine/output_thread.h"

#include <assert.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/offload.h"

/* The most attempts that a merged queue keeps. It is reached only when an output is stuck while workers come
 * and go. */
#define QUEUE_MAX 50000

struct output_thread {
    const struct output_type *type;
    void *output;
    struct output_counters *counters;
    pthread_t id;
    bool started;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct update_list queue;
    size_t merged_count; /* the first so many updates of the queue are of different attempts */
    bool woken, closing;
    int64_t deadline_ns;
};

static void wait_for_work(struct output_thread *thread, int64_t wake_ns) {
    struct timespec wake = clock_timespec(wake_ns);
    while (!thread->woken) {
        if (wake_ns == 0)
            pthread_cond_wait(&thread->changed, &thread->lock);
        else if (pthread_cond_clockwait(&thread->changed, &thread->lock, CLOCK_MONOTONIC, &wake) != 0)
            break;
    }
    thread->woken = false;
}

static void *output_thread_run(void *argument) {
    struct output_thread *thread = argument;
    for (int64_t wake_ns = 0;;) {
        pthread_mutex_lock(&thread->lock);
        wait_for_work(thread, wake_ns);
        struct update_list updates = TAKE_VALUE(thread->queue, (struct update_list){0});
        bool merged = TAKE_VALUE(thread->merged_count, 0) == updates.count;
        bool closing = thread->closing;
        int64_t deadline_ns = thread->deadline_ns;
        pthread_mutex_unlock(&thread->lock);

        if (!merged)
            update_list_merge(&updates);
        wake_ns = thread->type->work(thread->output, &updates, closing);
        update_list_done(&updates);
        if (closing && (wake_ns == 0 || wake_ns >= deadline_ns))
            break;
    }
    thread->type->free(thread->output);
    return NULL;
}

struct output_thread *output_thread_start(const struct output_type *type, void *output,
                                          struct output_counters *counters) {
    assert(type);
    assert(counters);
    struct output_thread *thread = NEW(struct output_thread);
    *thread = (struct output_thread){type, output, counters, .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    int r = thread_start(&thread->id, output_thread_run, thread);
    thread->started = r == 0;
    if (r < 0)
        log_warning("cannot start a thread: %s; an output gets only the last reports", strerror(-r));
    return thread;
}

static void wake_and_unlock(struct output_thread *thread) {
    thread->woken = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
}

static void shrink_queue(struct output_thread *thread) {
    struct update_list *queue = &thread->queue;
    update_list_merge(queue);
    if (queue->count > QUEUE_MAX) {
        size_t excess = queue->count - QUEUE_MAX;
        FOREACH (oldest, queue->items, excess)
            packed_report_unref(oldest->report);
        memmove(queue->items, queue->items + excess, QUEUE_MAX * sizeof(*queue->items));
        queue->count = QUEUE_MAX;
        thread->counters->dropped_reports += (int64_t)excess;
    }
    thread->merged_count = queue->count;
}

void output_thread_submit(struct output_thread *thread, const struct update_list *updates) {
    assert(thread);
    assert(updates);
    pthread_mutex_lock(&thread->lock);
    if (thread->queue.count == 0)
        thread->merged_count = updates->count;
    FOREACH (update, updates->items, updates->count)
        update_list_add(&thread->queue, update);
    /* The queue of an output that has fallen behind is merged each time it has grown by half. That bounds
     * both its memory and the cost of an update. */
    if (thread->queue.count > thread->merged_count + thread->merged_count / 2)
        shrink_queue(thread);
    wake_and_unlock(thread);
}

void output_thread_close(struct output_thread *thread, int64_t deadline_ns) {
    assert(thread);
    pthread_mutex_lock(&thread->lock);
    thread->closing = true;
    thread->deadline_ns = deadline_ns;
    wake_and_unlock(thread);
}

bool output_thread_join(struct output_thread *thread, int64_t deadline_ns) {
    assert(thread);
    struct timespec deadline = clock_timespec(deadline_ns);
    if (!thread->started) {
        output_thread_run(thread);
    } else if (pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
        pthread_detach(thread->id);
        return false;
    }
    update_list_done(&thread->queue);
    free(thread);
    return true;
}
