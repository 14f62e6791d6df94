/* Pure parsers for the two files that say where a sleeping thread is in the kernel. */
#pragma once

#include <stdbool.h>

enum blocked_in {
    BLOCKED_UNKNOWN,
    BLOCKED_CHILD, /* for a child or a signal */
    BLOCKED_SLEEP,
    BLOCKED_RESTARTED, /* a sleep, futex or poll with a timeout, which goes on after the thread was stopped */
    BLOCKED_FUTEX,
    BLOCKED_FILE_LOCK,
    BLOCKED_STORAGE,
    BLOCKED_PIPE,
    BLOCKED_SOCKET,
    BLOCKED_UNIX_SOCKET,
    BLOCKED_ACCEPT,
    BLOCKED_DESCRIPTOR, /* a read or a write, of a kind that only the descriptor tells */
    BLOCKED_POLL,       /* poll or select */
    BLOCKED_EPOLL,
    BLOCKED_FROZEN, /* by its cgroup */
};

/* /proc/PID/task/TID/wchan: the name of a kernel function, which changes between releases and builds. It is
 * "0" for a thread that is still on a run queue, or that the reader may not trace.
 *   poll_schedule_timeout.constprop.0 */
enum blocked_in proc_wchan_parse(const char *text);

struct proc_syscall {
    enum blocked_in blocked_in;
    int fd;     /* what it reads or writes, its epoll set, or the highest descriptor of a select; or -1 */
    bool timed; /* it gave a timeout */
};

/* /proc/PID/task/TID/syscall: the number of the call, its six arguments, and two addresses. Returns 0,
 * -EAGAIN if the thread is running, or -EBADMSG.
 *   232 0x3 0x7fe156c8c7b0 0x1 0x7530 0x0 0x2 0x7ffde8828938 0x7fe156e6661e */
int proc_syscall_parse(const char *text, struct proc_syscall *ret);
