#include "sink/queue.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"

void queue_init(struct queue *queue, int event_fd) {
    assert(queue);
    *queue = (struct queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .last = &queue->first,
                            .event_fd = event_fd};
}

void queue_put(struct queue *queue, struct request *chain) {
    if (!chain)
        return;
    pthread_mutex_lock(&queue->lock);
    bool was_empty = !queue->first;
    for (*queue->last = chain; *queue->last; queue->last = &(*queue->last)->next)
        queue->length++;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    if (was_empty && queue->event_fd >= 0)
        eventfd_write(queue->event_fd, 1);
}

void queue_wait(struct queue *queue, int64_t deadline_ns) {
    assert(queue);
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->closed &&
           pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&queue->lock);
}

struct request *queue_take(struct queue *queue, size_t count) {
    assert(queue);
    pthread_mutex_lock(&queue->lock);
    struct request *chain = queue->first, **end = &chain;
    for (; *end && count > 0; end = &(*end)->next, count--)
        queue->length--;
    queue->first = TAKE_POINTER(*end);
    if (!queue->first)
        queue->last = &queue->first;
    pthread_mutex_unlock(&queue->lock);
    return chain;
}

void queue_close(struct queue *queue) {
    assert(queue);
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

bool queue_is_finished(struct queue *queue) {
    assert(queue);
    return queue->closed && queue->length == 0;
}
