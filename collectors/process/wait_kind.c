#include "collectors/process/wait_kind.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>

#include "core/base/text.h"
#include "kernel/procfs/descriptors.h"
#include "kernel/procfs/reader.h"
#include "kernel/procfs/wait_parse.h"

enum wall_state wait_kind_state(enum wait_kind kind) {
    switch (kind) {
    case WAIT_SIDE_TIMEOUT:
    case WAIT_TIMEOUT:
    case WAIT_SLEEP:
        return WALL_SLEEP;
    case WAIT_CLIENT:
    case WAIT_UNIX_SOCKET:
    case WAIT_NETWORK:
        return WALL_NETWORK;
    case WAIT_PIPE:
    case WAIT_OUTSIDE_PIPE:
        return WALL_PIPE;
    case WAIT_LOCK:
        return WALL_LOCK;
    case WAIT_DISK:
        return WALL_DISK;
    case WAIT_STOPPED:
        return WALL_STOPPED;
    case WAIT_RUNNABLE:
        return WALL_RUNNING;
    default:
        return WALL_OTHER;
    }
}

enum thread_role thread_role_of_name(const char *name) {
    assert(name);
    /* The kernel cuts a name at 15 bytes. The first prefix that matches counts. "proctally" is the JVM probe,
     * or a `run` inside the worker. */
    static const struct {
        const char *prefix;
        enum thread_role role;
    } known[] = {
        {"VM Periodic Tas", ROLE_PERIODIC}, {"G1 Service", ROLE_PERIODIC},
        {"G1 Young RemSet", ROLE_PERIODIC}, {"Monitor Deflati", ROLE_PERIODIC},
        {"ZDirector", ROLE_PERIODIC},       {"ZStat", ROLE_PERIODIC},
        {"proctally", ROLE_PERIODIC},       {"VM Thread", ROLE_RUNTIME},
        {"GC Thread#", ROLE_RUNTIME},       {"G1 ", ROLE_RUNTIME},
        {"Shenandoah ", ROLE_RUNTIME},      {"ZUncommitter", ROLE_RUNTIME},
        {"C1 CompilerThre", ROLE_RUNTIME},  {"C2 CompilerThre", ROLE_RUNTIME},
        {"Sweeper thread", ROLE_RUNTIME},   {"Service Thread", ROLE_RUNTIME},
        {"Common-Cleaner", ROLE_RUNTIME},   {"Attach Listener", ROLE_RUNTIME},
        {"process reaper", ROLE_RUNTIME},
    };
    FOREACH (each, known, ELEMENTSOF(known))
        if (text_after(name, each->prefix))
            return each->role;
    return ROLE_SIDE;
}

struct blocked_thread {
    pid_t thread; /* /proc shows the descriptors under this id too, even once the first thread has ended */
    struct proc_syscall call;
    bool has_children;
};

static enum wait_kind kind_of_descriptor(enum descriptor_kind kind, enum wait_kind for_path) {
    switch (kind) {
    case DESCRIPTOR_NETWORK_SOCKET:
        return WAIT_NETWORK;
    case DESCRIPTOR_UNIX_SOCKET:
        return WAIT_UNIX_SOCKET;
    case DESCRIPTOR_PIPE:
        return WAIT_PIPE;
    case DESCRIPTOR_TIMER:
        return WAIT_SLEEP;
    case DESCRIPTOR_FILE:
        return for_path;
    default:
        return WAIT_UNKNOWN;
    }
}

/* The set of a poll is in the process's memory, and a read of that can block. So all its descriptors stand in
 * for the set. A parent that has pipes is taken to be reading its children's output. */
static enum wait_kind guess_from_descriptors(const struct blocked_thread *blocked, unsigned *reads) {
    bool polls = blocked->call.blocked_in != BLOCKED_DESCRIPTOR, parent = polls && blocked->has_children;
    struct descriptor_kinds kinds =
        descriptors_of_process(blocked->thread, parent ? DESCRIPTOR_PIPE : DESCRIPTOR_NETWORK_SOCKET, reads);
    if (parent && (kinds.opened & DESCRIPTOR_PIPE))
        return WAIT_PIPE;
    if ((kinds.opened | kinds.input) & DESCRIPTOR_NETWORK_SOCKET)
        return WAIT_NETWORK;
    /* An event loop has a pipe or a pair of sockets with which it wakes itself. */
    if (blocked->call.blocked_in == BLOCKED_EPOLL)
        return WAIT_UNKNOWN;
    if (kinds.opened & DESCRIPTOR_UNIX_SOCKET)
        return WAIT_UNIX_SOCKET;
    return polls && ((kinds.opened | kinds.input) & DESCRIPTOR_PIPE) ? WAIT_PIPE : WAIT_UNKNOWN;
}

static enum wait_kind kind_of_epoll(const struct blocked_thread *blocked, unsigned *reads) {
    struct descriptor_kinds kinds =
        descriptors_of_epoll(blocked->thread, blocked->call.fd, DESCRIPTOR_NETWORK_SOCKET, reads);
    unsigned standard = kinds.input | kinds.output;
    if ((kinds.opened | standard) & DESCRIPTOR_NETWORK_SOCKET)
        return WAIT_NETWORK;
    if (standard & (DESCRIPTOR_PIPE | DESCRIPTOR_UNIX_SOCKET))
        return WAIT_PIPE;
    if (blocked->has_children)
        return WAIT_TREE;
    return blocked->call.timed || (kinds.opened & DESCRIPTOR_TIMER) ? WAIT_TIMEOUT : WAIT_TREE;
}

static enum wait_kind kind_of_poll(const struct blocked_thread *blocked, unsigned *reads) {
    int fd = blocked->call.fd;
    /* Only a FIFO among paths can keep a select waiting. */
    enum wait_kind kind =
        fd < 0 ? WAIT_UNKNOWN : kind_of_descriptor(descriptor_kind(blocked->thread, fd, reads), WAIT_PIPE);
    return kind == WAIT_UNKNOWN && fd != 0 ? guess_from_descriptors(blocked, reads) : kind;
}

static enum wait_kind kind_of_blocked(const struct blocked_thread *blocked, unsigned *reads) {
    int fd = blocked->call.fd;
    switch (blocked->call.blocked_in) {
    case BLOCKED_CHILD:
        return WAIT_TREE;
    case BLOCKED_SLEEP:
    case BLOCKED_RESTARTED: /* the other two show in the channel */
        return WAIT_SLEEP;
    case BLOCKED_FUTEX:
        return blocked->call.timed ? WAIT_TIMEOUT : WAIT_TREE;
    case BLOCKED_FILE_LOCK:
        return WAIT_LOCK;
    case BLOCKED_STORAGE:
        return WAIT_DISK;
    case BLOCKED_PIPE:
        return WAIT_PIPE;
    case BLOCKED_SOCKET:
        return WAIT_NETWORK;
    case BLOCKED_UNIX_SOCKET:
        return WAIT_UNIX_SOCKET;
    case BLOCKED_ACCEPT:
        return WAIT_CLIENT;
    case BLOCKED_FROZEN:
        return WAIT_STOPPED;
    case BLOCKED_DESCRIPTOR:
        return fd < 0 ? guess_from_descriptors(blocked, reads)
                      : kind_of_descriptor(descriptor_kind(blocked->thread, fd, reads), WAIT_DISK);
    case BLOCKED_POLL:
        return kind_of_poll(blocked, reads);
    case BLOCKED_EPOLL:
        return fd < 0 ? guess_from_descriptors(blocked, reads) : kind_of_epoll(blocked, reads);
    default:
        return WAIT_UNKNOWN;
    }
}

static int read_file(pid_t pid, pid_t thread, const char *file, char text[PROC_LINE_MAX], unsigned *reads) {
    char name[48];
    snprintf(name, sizeof(name), "task/%d/%s", thread, file);
    ++*reads;
    text[0] = '\0';
    return proc_read(pid, name, NULL, text, PROC_LINE_MAX);
}

/* Do the arguments of the call say more than the wait channel? */
static bool needs_call(enum blocked_in channel) {
    return channel == BLOCKED_UNKNOWN || channel == BLOCKED_FUTEX || channel == BLOCKED_PIPE ||
           channel == BLOCKED_DESCRIPTOR || channel == BLOCKED_POLL || channel == BLOCKED_EPOLL;
}

/* The channel outranks the call, whose number means something else in a 32-bit program. */
static struct proc_syscall combine(enum blocked_in channel, struct proc_syscall call) {
    bool agree = channel == BLOCKED_UNKNOWN || channel == call.blocked_in ||
                 (channel == BLOCKED_POLL && call.blocked_in == BLOCKED_SLEEP) ||
                 (channel == BLOCKED_DESCRIPTOR && call.blocked_in == BLOCKED_ACCEPT);
    if (agree)
        return call;
    bool has_fd = channel == BLOCKED_PIPE && call.blocked_in == BLOCKED_DESCRIPTOR;
    return (struct proc_syscall){channel, has_fd ? call.fd : -1, call.timed};
}

struct thread_wait thread_wait_read(pid_t pid, pid_t thread, char state, bool has_children, unsigned *reads) {
    assert(reads);
    if (state == 'R')
        return (struct thread_wait){WAIT_RUNNABLE, -1};
    if (state == 'T' || state == 't')
        return (struct thread_wait){WAIT_STOPPED, -1};
    if (state != 'S' && state != 'D')
        return (struct thread_wait){WAIT_NONE, -1};

    char text[PROC_LINE_MAX];
    read_file(pid, thread, "wchan", text, reads);
    enum blocked_in channel = proc_wchan_parse(text);
    bool nameless = text[0] == '\0' || text_equal(text, "0");
    if (state == 'D' && channel != BLOCKED_CHILD && channel != BLOCKED_FROZEN)
        return (struct thread_wait){WAIT_DISK, -1, .unsure = nameless};

    /* Yama lets only root and a process's ancestors read its call. */
    struct proc_syscall call = {BLOCKED_UNKNOWN, -1};
    int r = needs_call(channel) ? read_file(pid, thread, "syscall", text, reads) : 0;
    if (r > 0)
        r = proc_syscall_parse(text, &call);
    if (r == -EAGAIN)
        return (struct thread_wait){WAIT_RUNNABLE, -1};
    if (r < 0 && nameless)
        return (struct thread_wait){r == -ESRCH ? WAIT_NONE : WAIT_HIDDEN, -1, .unsure = true};

    struct blocked_thread blocked = {thread, combine(channel, call), has_children};
    enum wait_kind kind = kind_of_blocked(&blocked, reads);
    return (struct thread_wait){kind, kind == WAIT_PIPE ? blocked.call.fd : -1,
                                .unsure = nameless && kind == WAIT_UNKNOWN};
}
