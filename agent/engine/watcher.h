/* `watch`: begins an attempt for each worker that a rule finds. */
#pragma once

#include "agent/engine/engine.h"

struct watcher;

/* Hooks itself into the engine, and resumes what an earlier agent with these options saved. The options must
 * last until the watcher is freed or given others. */
struct watcher *watcher_new(struct engine *engine, const struct agent_options *options);
void watcher_free(struct watcher *watcher);

/* Attempts whose selector is still there go on as they were; the others are detached. */
void watcher_reconfigure(struct watcher *watcher, const struct agent_options *options);

/* Detaches every attempt at the next sample, and begins no more. */
void watcher_leave(struct watcher *watcher);

/* Could a rule still find a worker? Not if they all name a PID. */
bool watcher_expects_more(const struct watcher *watcher);
