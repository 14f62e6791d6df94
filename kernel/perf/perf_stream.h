/* Tells of each process below one thread as it starts, executes and ends, without privilege.
 *
 * For each CPU there are two inherited events:
 *
 *   one that counts nothing  --> a ring of tasks   forks, execs and exits on that CPU
 *   a task clock             --> a ring of times   each ending thread's time on it
 *
 * A ring is safe only for writers that take turns. Tasks are written on the CPU that the ring is for. The
 * kernel writes a thread's last count from any CPU, but under the clock's lock, so those have a ring to
 * themselves.
 *
 * Every new task gets a copy of each event, which slows forks and the making of threads. */
#pragma once

#include "kernel/process_event.h"

struct perf_stream;

/* If not, the ring of times gets a tick for every 2 ms that a thread runs, unless it is then in the kernel. A
 * process's time is then a lower bound. */
bool perf_stream_has_whole_times(void);

/* Covers the tasks that `thread` makes from now on, and theirs, on the CPUs that it may now run on. */
int perf_stream_open(pid_t thread, struct perf_stream **ret);

/* Accepts NULL. */
void perf_stream_close(struct perf_stream *stream);

/* Adds the events up to `until_ns`, unsorted. Returns false if the kernel may have dropped some. */
bool perf_stream_read(struct perf_stream *stream, int64_t until_ns, struct process_events *into);

/* The thread and all below it have ended. */
bool perf_stream_has_ended(const struct perf_stream *stream);

/* How many events the kernel copies for each new task. */
size_t perf_stream_copies(const struct perf_stream *stream);
