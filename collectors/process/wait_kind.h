/* What one thread is doing, from its files in /proc. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"
#include "core/model/wall_state.h"

/* Where a tree's threads differ, the last of these counts. The order keeps a thread that only waits for the
 * rest of the tree from deciding. In `sleep 5 | cat`, the shell has WAIT_TREE, cat has WAIT_PIPE, and sleep
 * has WAIT_SLEEP. If no thread has more than WAIT_PIPE, one of those pipes must lead out of the tree. */
enum wait_kind {
    WAIT_NONE,    /* it has ended, or is one of a runtime's own threads */
    WAIT_TREE,    /* for a child, a signal or another thread */
    WAIT_UNKNOWN, /* for something else, such as a terminal */
    WAIT_HIDDEN,  /* we may not see what for */
    WAIT_SIDE_TIMEOUT,
    WAIT_CLIENT, /* for a client to connect */
    WAIT_PIPE,
    WAIT_UNIX_SOCKET,
    WAIT_TIMEOUT, /* as WAIT_TREE, but with a timeout, which is how Java and Node sleep */
    WAIT_SLEEP,
    WAIT_OUTSIDE_PIPE, /* WAIT_PIPE, once the other end has been looked for in the tree and not found */
    WAIT_NETWORK,
    WAIT_LOCK,
    WAIT_DISK,
    WAIT_STOPPED,
    WAIT_RUNNABLE, /* it runs, or waits for a CPU */
};

/* WAIT_RUNNABLE gives WALL_RUNNING. */
enum wall_state wait_kind_state(enum wait_kind kind);

enum thread_role {
    ROLE_MAIN,     /* it has its process's name and comes first, or second in a JVM */
    ROLE_SIDE,     /* any other of the program's threads */
    ROLE_RUNTIME,  /* a JVM's collector or compiler: its work counts, and its waits mean nothing */
    ROLE_PERIODIC, /* it wakes on a timer whatever the program does, so not even its waits for a CPU count */
};

/* ROLE_RUNTIME or ROLE_PERIODIC for a name that a runtime gives to such a thread, and otherwise ROLE_SIDE. */
enum thread_role thread_role_of_name(const char *name);

struct thread_wait {
    enum wait_kind kind;
    int fd;      /* for WAIT_PIPE, if it is known; else -1 */
    bool unsure; /* the thread was going to sleep or waking up, so ask again even if it has not run */
};

/* `state` is the letter in the thread's stat file. Adds the number of files that it read to *reads. */
struct thread_wait thread_wait_read(pid_t pid, pid_t thread, char state, bool has_children, unsigned *reads);
