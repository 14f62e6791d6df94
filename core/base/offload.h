/* Runs calls that may block for ever, such as a read of another process's memory, away from the caller.
 * Calls run in order on one thread; another thread starts whenever those that exist are stuck. */
#pragma once

#include <pthread.h>

#include "core/base/macros.h"

struct offload;

/* Queues run(argument). `release`, if not NULL, frees the argument once the caller and the call are both
 * finished with it. The caller leaves the argument alone until offload_wait returns true. */
struct offload *offload_start(void (*run)(void *), void (*release)(void *), void *argument);

/* Has the call returned? Waits until the deadline at most; 0 only looks. */
bool offload_wait(struct offload *offload, int64_t deadline_ns);

/* Gives up the handle, finished or not. A call that has not begun never runs. Accepts NULL. */
void offload_release(struct offload *offload);

/* pthread_create with every signal blocked in the new thread. Returns 0 or a negative errno. */
int thread_start(pthread_t *ret, void *(*run)(void *), void *argument);

/* How often thread_start has failed for lack of resources, as at a limit on threads. */
unsigned thread_refusals(void);
