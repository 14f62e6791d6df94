/* `watch`: begins an attempt for each worker that a rule finds. */
#pragma once

#include "agent/engine/engine.h"

struct watcher;

/* Hooks itself into the engine, and resumes what an earlier agent with these options saved. The options must
 * last until the watcher is freed or given others. Fails if another agent runs with the same rules. */
int watcher_new(struct engine *engine, const struct agent_options *options, struct watcher **ret,
                struct error *error);
void watcher_free(struct watcher *watcher);

/* Attempts whose selector is still there go on, with the new labels and request; the others are detached.
 * Fails, and changes nothing, if another agent runs with one of the new rules. */
int watcher_reconfigure(struct watcher *watcher, const struct agent_options *options, struct error *error);

/* Detaches every attempt at the next sample, and begins no more. */
void watcher_leave(struct watcher *watcher);

/* Could a rule still find a worker? Not if they all name a PID. */
bool watcher_expects_more(const struct watcher *watcher);

/* Has a rule found a process, even one that it left to another agent? */
bool watcher_has_found_any(const struct watcher *watcher);
