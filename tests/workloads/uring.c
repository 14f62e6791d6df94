/* uring CASE
 *
 * Writes 128 KiB to a socket or a pipe and reads them back, with one side done by a special kind of io_uring
 * request. It is linked statically, so it does no other I/O. Exits 77 if the kernel does not offer the case.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLOCK 4096
#define BLOCKS 32
#define TOTAL (BLOCKS * BLOCK)
#define BUFFERS 128
#define UNSUPPORTED 77

/* These are newer than Debian 12's headers. */
#define OP_READ_MULTISHOT 49
#define BUNDLE (1U << 4)
#define FEATURE_BUNDLE (1U << 14)

static int ends[2];
static char data[TOTAL], buffers[BUFFERS][BLOCK];
static struct io_uring ring;
static struct msghdr layout = {.msg_namelen = 24, .msg_controllen = 40};

static void expect(long result, long expected, const char *what) {
    if (result != expected)
        errx(EXIT_FAILURE, "%s gave %ld, not %ld", what, result, expected);
}

/* The ring has room for twice as many completions as `entries`. */
static void open_ring(unsigned entries, unsigned flags, int provided) {
    static _Alignas(65536) struct io_uring_buf table[BUFFERS];
    struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)table, .ring_entries = BUFFERS};
    if (io_uring_queue_init(entries, &ring, flags) < 0 ||
        io_uring_register_buf_ring(&ring, &registration, 0) < 0)
        errx(UNSUPPORTED, "io_uring with provided buffers is not available");
    for (int i = 0; i < provided; i++)
        io_uring_buf_ring_add((void *)table, buffers[i], BLOCK, (unsigned short)i, BUFFERS - 1, i);
    io_uring_buf_ring_advance((void *)table, provided);
}

static void require_bundles(void) {
    if (!(ring.features & FEATURE_BUNDLE))
        errx(UNSUPPORTED, "bundles are not available");
}

static struct io_uring_sqe *prepare(int operation, int fd, void *address, unsigned length, __u8 flags) {
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_rw(operation, entry, fd, address, length, 0);
    entry->flags = flags;
    entry->user_data = 1;
    return entry;
}

struct completion {
    int res;
    unsigned flags;
};

static struct completion complete(void) {
    struct io_uring_cqe *next = NULL;
    io_uring_submit(&ring);
    while (io_uring_wait_cqe(&ring, &next) < 0)
        continue;
    struct completion copy = {next->res, next->flags};
    io_uring_cqe_seen(&ring, next);
    return copy;
}

static void fill(void) {
    for (int i = 0; i < BLOCKS; i++)
        expect(write(ends[1], data, BLOCK), BLOCK, "write");
    close(ends[1]);
}

static void drain(void) {
    expect(recv(ends[0], data, sizeof(data), MSG_WAITALL), sizeof(data), "recv");
}

static long payload_of(int operation, struct completion done) {
    if (operation != IORING_OP_RECVMSG || done.res <= 0)
        return done.res;
    return ((struct io_uring_recvmsg_out *)buffers[done.flags >> IORING_CQE_BUFFER_SHIFT])->payloadlen;
}

/* Reads into provided buffers up to the end of the stream, and submits again whenever the request ends. */
static void receive(int operation, __u16 modes) {
    long total = 0, bytes = 1;
    fill();
    for (bool armed = false; bytes > 0; total += bytes) {
        bool message = operation == IORING_OP_RECVMSG;
        if (!armed)
            prepare(operation, ends[0], message ? &layout : NULL, message, IOSQE_BUFFER_SELECT)->ioprio =
                modes;
        struct completion done = complete();
        armed = done.flags & IORING_CQE_F_MORE;
        bytes = payload_of(operation, done);
    }
    if (total == -EINVAL)
        errx(UNSUPPORTED, "operation %d is not available in this form", operation);
    expect(total, sizeof(data), "the stream");
}

static void case_selected_read(void) {
    open_ring(64, 0, BUFFERS);
    receive(IORING_OP_READ, 0);
}

static void case_multishot_recv(void) {
    open_ring(64, 0, BUFFERS);
    receive(IORING_OP_RECV, IORING_RECV_MULTISHOT);
}

static void case_multishot_recvmsg(void) {
    open_ring(64, 0, BUFFERS);
    receive(IORING_OP_RECVMSG, IORING_RECV_MULTISHOT);
}

static void case_multishot_read(void) {
    if (pipe(ends) < 0 || fcntl(ends[1], F_SETPIPE_SZ, TOTAL) < 0)
        err(EXIT_FAILURE, "pipe");
    open_ring(64, 0, BUFFERS);
    receive(OP_READ_MULTISHOT, 0);
}

static void case_multishot_wide(void) {
    open_ring(64, IORING_SETUP_CQE32, BUFFERS);
    receive(IORING_OP_RECV, IORING_RECV_MULTISHOT);
}

static void case_multishot_overflow(void) {
    open_ring(2, 0, BUFFERS);
    receive(IORING_OP_RECVMSG, IORING_RECV_MULTISHOT);
}

/* Peeks at the same bytes until the buffers run out. */
static void case_multishot_peek(void) {
    open_ring(64, 0, 4);
    fill();
    struct io_uring_sqe *entry = prepare(IORING_OP_RECV, ends[0], NULL, 0, IOSQE_BUFFER_SELECT);
    entry->ioprio = IORING_RECV_MULTISHOT;
    entry->msg_flags = MSG_PEEK;
    expect(complete().res, BLOCK, "the peek");
    drain();
}

static void case_bundle_recv(void) {
    open_ring(64, 0, BUFFERS);
    require_bundles();
    receive(IORING_OP_RECV, IORING_RECV_MULTISHOT | BUNDLE);
}

/* The length limits the first bundle alone, so the request completes more than once. */
static void case_bundle_send(void) {
    open_ring(64, 0, BLOCKS);
    require_bundles();
    prepare(IORING_OP_SEND, ends[1], NULL, BLOCK, IOSQE_BUFFER_SELECT)->ioprio = BUNDLE;
    expect(complete().flags & IORING_CQE_F_MORE, IORING_CQE_F_MORE, "the first bundle's flag");
    drain();
}

/* Local sockets cannot send without a copy. */
static void connect_by_tcp(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (void *)&address, &size) < 0 || connect(ends[1], (void *)&address, size) < 0 ||
        (ends[0] = accept(listener, NULL, NULL)) < 0)
        err(EXIT_FAILURE, "cannot connect over loopback");
}

static void case_zero_copy(void) {
    struct msghdr message = {.msg_iov = &(struct iovec){data, BLOCK}, .msg_iovlen = 1};
    open_ring(64, 0, 0);
    connect_by_tcp();
    for (int i = 0; i < BLOCKS; i++) {
        if (i % 2)
            prepare(IORING_OP_SENDMSG_ZC, ends[1], &message, 1, 0);
        else
            prepare(IORING_OP_SEND_ZC, ends[1], data, BLOCK, 0);
        int sent = complete().res;
        if (sent == -EINVAL)
            errx(UNSUPPORTED, "zero-copy sends are not available");
        expect(sent, BLOCK, "the send");
        expect(recv(ends[0], buffers, BLOCK, MSG_WAITALL), BLOCK, "recv");
        expect(complete().flags, IORING_CQE_F_NOTIF, "the notification's flags");
    }
}

static void send_without_reaping(__u8 flags) {
    for (int i = 0; i < BLOCKS; i++) {
        prepare(IORING_OP_SEND, ends[1], data, BLOCK, flags);
        expect(io_uring_submit(&ring), 1, "io_uring_submit");
    }
    drain();
}

static void case_overflow(void) {
    open_ring(2, 0, 0);
    send_without_reaping(0);
}

static void case_skipped(void) {
    open_ring(64, 0, 0);
    send_without_reaping(IOSQE_CQE_SKIP_SUCCESS);
}

static void arm_receive(int fd) {
    prepare(IORING_OP_RECV, fd, NULL, 0, IOSQE_BUFFER_SELECT)->ioprio = IORING_RECV_MULTISHOT;
    expect(io_uring_submit(&ring), 1, "io_uring_submit");
}

static void receive_block_by_block(void) {
    for (int i = 0; i < BLOCKS; i++) {
        expect(write(ends[1], data, BLOCK), BLOCK, "write");
        expect(complete().res, BLOCK, "the receive");
    }
}

static void case_same_user_data(void) {
    open_ring(64, 0, BUFFERS);
    arm_receive(ends[0]);
    arm_receive(ends[1]);
    receive_block_by_block();
}

/* Stops itself once the request is submitted, for an agent to attach. */
static void case_armed_early(void) {
    open_ring(64, 0, BUFFERS);
    arm_receive(ends[0]);
    raise(SIGSTOP);
    receive_block_by_block();
}

#define CASE(name) \
    { #name, case_##name }

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(selected_read),      CASE(multishot_recv), CASE(multishot_recvmsg),
    CASE(multishot_read),     CASE(multishot_wide), CASE(multishot_peek),
    CASE(multishot_overflow), CASE(bundle_recv),    CASE(bundle_send),
    CASE(zero_copy),          CASE(overflow),       CASE(skipped),
    CASE(same_user_data),     CASE(armed_early),    {0},
};

int main(int argc, char **argv) {
    size_t chosen = 0;
    while (argc == 2 && cases[chosen].name && strcmp(cases[chosen].name, argv[1]) != 0)
        chosen++;
    if (argc != 2 || !cases[chosen].name)
        errx(2, "usage: uring CASE");
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        err(EXIT_FAILURE, "socketpair");
    cases[chosen].run();
    return EXIT_SUCCESS;
}
