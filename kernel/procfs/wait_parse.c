#include "kernel/procfs/wait_parse.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "core/base/text.h"

#define ARGUMENTS 6

/* A name matches if it contains the text, since compilers add suffixes and releases add prefixes. The first
 * match counts. */
static const struct {
    const char *text;
    enum blocked_in blocked_in;
} channels[] = {
    {"nanosleep", BLOCKED_SLEEP},
    {"futex", BLOCKED_FUTEX},
    {"do_wait", BLOCKED_CHILD},
    {"sigsuspend", BLOCKED_CHILD},
    {"sigtimedwait", BLOCKED_CHILD},
    {"pause", BLOCKED_CHILD},
    {"vfork", BLOCKED_CHILD},
    {"kernel_clone", BLOCKED_CHILD},
    {"do_fork", BLOCKED_CHILD},
    {"ep_poll", BLOCKED_EPOLL},
    {"epoll_", BLOCKED_EPOLL},
    {"do_sys_poll", BLOCKED_POLL},
    {"do_poll", BLOCKED_POLL},
    {"do_select", BLOCKED_POLL},
    {"sys_select", BLOCKED_POLL},
    {"poll_schedule_timeout", BLOCKED_POLL},
    {"pipe_", BLOCKED_PIPE},
    {"wait_for_partner", BLOCKED_PIPE},
    {"fifo_open", BLOCKED_PIPE},
    {"locks_lock_inode_wait", BLOCKED_FILE_LOCK},
    {"flock_", BLOCKED_FILE_LOCK},
    {"setlk", BLOCKED_FILE_LOCK},
    {"do_lock_file_wait", BLOCKED_FILE_LOCK},
    {"inet_csk_accept", BLOCKED_ACCEPT},
    {"inet_csk_wait_for_connect", BLOCKED_ACCEPT},
    {"unix_", BLOCKED_UNIX_SOCKET},
    {"sk_wait_data", BLOCKED_SOCKET},
    {"sk_stream_wait", BLOCKED_SOCKET},
    {"inet_stream_connect", BLOCKED_SOCKET},
    {"inet_wait_for_connect", BLOCKED_SOCKET},
    {"wait_woken", BLOCKED_DESCRIPTOR},
    {"skb_wait_for_more_packets", BLOCKED_DESCRIPTOR},
    {"sock_alloc_send", BLOCKED_DESCRIPTOR},
    {"request_wait_answer", BLOCKED_STORAGE}, /* FUSE */
    {"rpc_wait_bit", BLOCKED_STORAGE},        /* NFS */
    {"read_events", BLOCKED_STORAGE},         /* io_getevents */
    {"do_freezer_trap", BLOCKED_FROZEN},
    {"refrigerator", BLOCKED_FROZEN},
    {"get_signal", BLOCKED_FROZEN},
};

enum blocked_in proc_wchan_parse(const char *text) {
    assert(text);
    FOREACH (channel, channels, ELEMENTSOF(channels))
        if (strstr(text, channel->text))
            return channel->blocked_in;
    return BLOCKED_UNKNOWN;
}

enum first_argument {
    FIRST_OTHER,
    FIRST_FD,
    FIRST_POLL_COUNT,   /* the second argument counts the descriptors */
    FIRST_SELECT_COUNT, /* one more than the highest descriptor */
};

static const struct call {
    long number;
    enum blocked_in blocked_in;
    enum first_argument first;
    int timeout_pointer, timeout_ms; /* which argument is one, counted from 1; or 0 */
} calls[] = {
    {SYS_nanosleep, BLOCKED_SLEEP},
    {SYS_clock_nanosleep, BLOCKED_SLEEP},
    {SYS_restart_syscall, BLOCKED_RESTARTED},
    {SYS_futex, BLOCKED_FUTEX, .timeout_pointer = 4},
    {SYS_wait4, BLOCKED_CHILD},
    {SYS_waitid, BLOCKED_CHILD},
    {SYS_clone, BLOCKED_CHILD},
    {SYS_rt_sigsuspend, BLOCKED_CHILD},
    {SYS_rt_sigtimedwait, BLOCKED_CHILD},
    {SYS_flock, BLOCKED_FILE_LOCK},
    {SYS_fcntl, BLOCKED_FILE_LOCK}, /* no other command of it blocks */
    {SYS_fsync, BLOCKED_STORAGE},
    {SYS_fdatasync, BLOCKED_STORAGE},
    {SYS_io_getevents, BLOCKED_STORAGE},
    {SYS_accept, BLOCKED_ACCEPT},
    {SYS_accept4, BLOCKED_ACCEPT},
    {SYS_read, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_readv, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_pread64, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_write, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_writev, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_pwrite64, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_sendfile, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_connect, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_recvfrom, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_recvmsg, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_recvmmsg, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_sendto, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_sendmsg, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_sendmmsg, BLOCKED_DESCRIPTOR, FIRST_FD},
    {SYS_ppoll, BLOCKED_POLL, FIRST_POLL_COUNT, .timeout_pointer = 3},
    {SYS_pselect6, BLOCKED_POLL, FIRST_SELECT_COUNT, .timeout_pointer = 5},
    {SYS_epoll_pwait, BLOCKED_EPOLL, FIRST_FD, .timeout_ms = 4},
#ifdef SYS_epoll_pwait2
    {SYS_epoll_pwait2, BLOCKED_EPOLL, FIRST_FD, .timeout_pointer = 4},
#endif
#ifdef SYS_poll /* arm64 has none of these older calls */
    {SYS_poll, BLOCKED_POLL, FIRST_POLL_COUNT, .timeout_ms = 3},
    {SYS_select, BLOCKED_POLL, FIRST_SELECT_COUNT, .timeout_pointer = 5},
    {SYS_epoll_wait, BLOCKED_EPOLL, FIRST_FD, .timeout_ms = 4},
    {SYS_pause, BLOCKED_CHILD},
    {SYS_vfork, BLOCKED_CHILD},
#endif
};

/* Only the low half of the register holds an int. */
static int int_of(uint64_t argument) {
    return (int)(uint32_t)argument;
}

static struct proc_syscall describe(const struct call *call, const uint64_t arguments[ARGUMENTS]) {
    struct proc_syscall result = {call->blocked_in, .fd = -1, .timed = call->blocked_in == BLOCKED_RESTARTED};
    if (call->timeout_pointer)
        result.timed = arguments[call->timeout_pointer - 1] != 0;
    if (call->timeout_ms)
        result.timed = int_of(arguments[call->timeout_ms - 1]) >= 0;

    int first = int_of(arguments[0]);
    if (call->first == FIRST_FD)
        result.fd = MAX(first, -1);
    else if (call->first == FIRST_SELECT_COUNT && first > 0)
        result.fd = first - 1;
    /* With no descriptors, these are a way to sleep. */
    else if (call->first == FIRST_SELECT_COUNT || (call->first == FIRST_POLL_COUNT && !int_of(arguments[1])))
        result.blocked_in = result.timed ? BLOCKED_SLEEP : BLOCKED_CHILD;
    return result;
}

int proc_syscall_parse(const char *text, struct proc_syscall *ret) {
    assert(text && ret);
    if (text_after(text, "running"))
        return -EAGAIN;
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text)
        return -EBADMSG;
    /* -1 stands for a thread that is in no call, as in a page fault. It has no arguments. */
    uint64_t arguments[ARGUMENTS] = {0};
    FOREACH (argument, arguments, number < 0 ? 0 : ARGUMENTS) {
        *argument = strtoull(text = end, &end, 16);
        if (end == text)
            return -EBADMSG;
    }
    *ret = (struct proc_syscall){BLOCKED_UNKNOWN, .fd = -1};
    FOREACH (call, calls, ELEMENTSOF(calls))
        if (call->number == number)
            *ret = describe(call, arguments);
    return 0;
}
