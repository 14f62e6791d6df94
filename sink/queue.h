/* Requests on their way from one thread to another, oldest first. */
#pragma once

#include <pthread.h>

#include "sink/http/request.h"

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct request *first, **last;
    _Atomic size_t length;
    _Atomic bool closed;
    int event_fd; /* if not -1, an eventfd that is written when the queue stops being empty */
};

void queue_init(struct queue *queue, int event_fd);

/* Adds a chain of requests, linked by `next`. */
void queue_put(struct queue *queue, struct request *chain);

/* Waits until there is something to take, the queue is closed, or the deadline has come. */
void queue_wait(struct queue *queue, int64_t deadline_ns);

/* Returns a chain of at most `count`, or NULL. */
struct request *queue_take(struct queue *queue, size_t count);

/* Tells the takers to finish what is there, and stop. Nothing is put afterwards. */
void queue_close(struct queue *queue);
bool queue_is_finished(struct queue *queue);
