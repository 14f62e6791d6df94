/* Looks among the processes of no worker for those that a rule selects. A new process is examined at its
 * first two samples. An older one can still exec into a match, so those that have run are examined in
 * rotation. */
#pragma once

#include "agent/tree/process_info.h"
#include "agent/tree/tracker.h"

struct scanner_client {
    /* The first rule that matches, or NULL. */
    void *(*match)(void *context, const struct process_info *info);

    /* Makes a worker with this process as its root, just after `match` has returned `rule` for it. */
    void (*adopt)(void *context, void *rule, pid_t pid, uint64_t start_ticks,
                  const struct process_info *info);
    void *context;
    unsigned parts; /* what `match` needs: enum process_info_parts */
};

struct scanner;

struct scanner *scanner_new(const struct scanner_client *client);
void scanner_free(struct scanner *scanner);

/* Examines `new_pids` and the older processes whose turn it is. A process is offered to the client only if
 * no ancestor of it matches, belongs to a worker, or is a proctally; nor are the agent's own ancestors. */
void scanner_scan(struct scanner *scanner, struct tracker *tracker, const struct pid_list *new_pids,
                  int64_t deadline_ns);
