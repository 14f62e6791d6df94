/* Locks that all the agents on a host can see, whatever their user and state directory.
 *
 * A lock is one byte of a device file such as /dev/full, at the hash of its name. Every user can open those
 * files and nothing else locks them, so a few descriptors serve all the locks, and they leave nothing behind
 * when an agent dies. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* The kernel searches all of a file's locks for each new one, so each kind has a file of its own. */
enum host_lock_kind {
    HOST_LOCK_NAME,    /* a worker's name */
    HOST_LOCK_AGENT,   /* an agent's rules and destinations */
    HOST_LOCK_PROCESS, /* a worker's first process */
    HOST_LOCK_KINDS,
};

/* The key of the lock with this name. A NULL part counts as empty. Never 0. */
int64_t host_lock_key(enum host_lock_kind kind, const char *const *parts, size_t count);

/* Returns false if another process holds it; with `shared`, only if that one does not share it. This process
 * may take a lock many times, and holds it until it has released it as often. */
bool host_lock_take(int64_t key, bool shared);

/* Accepts a key that is not held. */
void host_lock_release(int64_t key);

bool host_lock_is_ours(int64_t key);

/* Another process that holds it: 0 if there is none, and -1 if it is in another PID namespace. */
pid_t host_lock_holder(int64_t key);

/* Starts as {0}. Add with APPEND. */
struct host_locks {
    int64_t *items;
    size_t count, capacity;
};

/* Releases them all. */
void host_locks_done(struct host_locks *locks);
