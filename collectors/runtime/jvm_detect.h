/* Is a process a HotSpot JVM, and whose? For the counter file's reader and for the attach. */
#pragma once

#include "collectors/snapshot.h"
#include "core/base/buffer.h"

/* Starts as {0}. */
struct jvm_inspection {
    struct buffer maps, status; /* its files in /proc */
    pid_t inner_pid;            /* in its own PID namespace */
    uid_t user;
    gid_t group;
};

void jvm_inspection_done(struct jvm_inspection *inspection);

/* `thread` is that of a struct process. -ENOEXEC means that it is no JVM, and -ESRCH that it has gone. It
 * reads the process's memory map, so it may block. */
int jvm_inspect(pid_t thread, struct jvm_inspection *ret);

/* Is `result`, from a call that began with jvm_inspect, the failure of a JVM and so worth reporting? */
bool jvm_has_failed(const struct process *process, int result);
