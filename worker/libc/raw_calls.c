/* `syscall`, through which libuv, Rust and others make some of their calls, and the calls that put a process
 * in a sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/paths.h"
#include "worker/libc/transfers.h"
#include "worker/libc/wrap.h"

/* Newer than some headers that we are built with, and the same on every architecture. */
#define CALL_IO_URING_SETUP 425
#define CALL_CLOSE_RANGE 436
#define CALL_OPENAT2 437

/* libuv makes a ring of this size in every process, only to batch its calls to epoll_ctl. */
#define LIBUV_POLL_RING_ENTRIES 256

struct raw_call {
    long number, of[6];
};

static long perform(const struct raw_call *raw) {
    static void *kept;
    long (*next)(long, ...) = symbols_once(&kept, symbols_next, "syscall");
    return next(raw->number, raw->of[0], raw->of[1], raw->of[2], raw->of[3], raw->of[4], raw->of[5]);
}

static long transfer(const struct raw_call *raw, enum io_kind direction) {
    struct call call = call_begin_on((int)raw->of[0]);
    long result = perform(raw);
    call_end(call, direction, IN_TOTALS, result);
    return result;
}

static long copy(const struct raw_call *raw, long from, long to, enum coverage coverage) {
    unsigned target_row = descriptor_row((int)to);
    struct call call = call_begin_on((int)from);
    long result = perform(raw);
    call_end_copy(call, target_row, coverage, result);
    return result;
}

/* The calls whose descriptor need not be looked up first. */
static long timed(const struct raw_call *raw, unsigned row) {
    struct call call = call_begin(row);
    long result = perform(raw), number = raw->number;
    int fd = (int)raw->of[0];
    if (number == SYS_recvfrom || number == SYS_recvmsg)
        call_end_receive(call, (int)raw->of[number == SYS_recvfrom ? 3 : 2], result);
    else if (number == SYS_recvmmsg || number == SYS_sendmmsg)
        call_end_messages(call, number == SYS_recvmmsg ? IO_READ : IO_WRITE, (int)raw->of[3],
                          (void *)raw->of[1], result);
    else if (number == SYS_vmsplice)
        call_end_vmsplice(call, fd, result);
    else if (number == SYS_openat || number == CALL_OPENAT2)
        call_end_open(call, fd, (char *)raw->of[1], (int)result);
    else if (row == IO_ROW_UNKNOWN)
        call_end_on_path(call, fd, (char *)raw->of[1], result < 0);
    else
        call_end(call, IO_WRITE, BEYOND_TOTALS, result);
    return result;
}

static long closing(const struct raw_call *raw, long first, long last) {
    descriptors_forget((unsigned)first, (unsigned)last);
    long result = perform(raw);
    descriptors_forget((unsigned)first, (unsigned)last);
    return result;
}

static long begin_async(const struct raw_call *raw) {
    long result = perform(raw);
    bool only_polls = raw->number == CALL_IO_URING_SETUP && (int)raw->of[0] == LIBUV_POLL_RING_ENTRIES &&
                      symbols_exist("uv_run");
    if (result >= 0 && !only_polls)
        counts_note_gap(IO_GAP_ASYNC);
    return result;
}

/* A filter may kill the process for one of our own calls, or forbid it to read the processor's counter. */
static bool is_confining(long option, long value) {
    return (int)option == PR_SET_SECCOMP || ((int)option == PR_SET_TSC && value == PR_TSC_SIGSEGV);
}

/* Libraries probe for seccomp with calls that fail. */
static void end_confining(long result) {
    if (result < 0)
        counts_set_confined(false);
    else
        counts_note_gap(IO_GAP_SANDBOX);
}

static bool is_confining_call(const struct raw_call *raw) {
    if (raw->number == SYS_seccomp)
        return (unsigned)raw->of[0] <= SECCOMP_SET_MODE_FILTER;
    return raw->number == SYS_prctl && is_confining(raw->of[0], raw->of[1]);
}

static long confine(const struct raw_call *raw) {
    counts_set_confined(true);
    long result = perform(raw);
    end_confining(result);
    return result;
}

static long dispatch(const struct raw_call *raw) {
    const long *of = raw->of;
    switch (raw->number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        return transfer(raw, IO_READ);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
        return transfer(raw, IO_WRITE);
    case SYS_sendfile:
        return copy(raw, of[1], of[0], IN_TOTALS);
    case SYS_copy_file_range:
    case SYS_splice:
        return copy(raw, of[0], of[2], raw->number == SYS_splice ? BEYOND_TOTALS : IN_TOTALS);
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return timed(raw, IO_ROW_SOCKET);
    case SYS_tee:
    case SYS_vmsplice:
        return timed(raw, IO_ROW_PIPE);
    case SYS_openat:
    case CALL_OPENAT2:
    case SYS_statx:
    case SYS_newfstatat:
    case SYS_renameat2:
        return timed(raw, IO_ROW_UNKNOWN);
    case SYS_close:
        return closing(raw, of[0], of[0]);
    case CALL_CLOSE_RANGE:
        return closing(raw, of[0], of[1]);
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        return closing(raw, of[1], of[1]);
    case SYS_io_submit:
    case CALL_IO_URING_SETUP:
        return begin_async(raw);
    default:
        return perform(raw);
    }
}

/* Like libc's own, these two take every argument that there may be. */
WRAPPER(long, syscall, (long number, ...)) {
    struct raw_call raw;
    raw.number = number;
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < 6; i++)
        raw.of[i] = va_arg(rest, long);
    va_end(rest);
    if (!counts_are_confined() && is_confining_call(&raw))
        return confine(&raw);
    return counts_are_on() ? dispatch(&raw) : perform(&raw);
}

WRAPPER(int, prctl, (int option, ...)) {
    long of[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < 4; i++)
        of[i] = va_arg(rest, long);
    va_end(rest);
    bool confining = !counts_are_confined() && is_confining(option, of[0]);
    if (confining)
        counts_set_confined(true);
    int result = NEXT(prctl)(option, of[0], of[1], of[2], of[3]);
    if (confining)
        end_confining(result);
    return result;
}
