/* Runs one output on a thread of its own, behind a queue of its own. */
#pragma once

#include "agent/output.h"

struct output_thread;

/* The thread sleeps until the first output_thread_submit or output_thread_close. */
struct output_thread *output_thread_start(const struct output_type *type, void *output,
                                          struct output_counters *counters);

/* Queues copies of the updates, of which there is at most one an attempt, and wakes the output. */
void output_thread_submit(struct output_thread *thread, const struct update_list *updates);

/* Tells the output to finish. */
void output_thread_close(struct output_thread *thread, int64_t deadline_ns);

/* Waits for a closed output to finish, and frees the thread. Returns false if the deadline comes first. The
 * output may then still be running, so nothing that it uses may be freed. */
bool output_thread_join(struct output_thread *thread, int64_t deadline_ns);
