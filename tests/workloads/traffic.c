/* traffic METHOD FROM TO BLOCKS
 *
 * Copies that many blocks of 4 KiB from one file to another, by one family of system calls. It is linked
 * statically, so it does no other I/O. Exits 77 if the kernel does not offer the method. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK 4096
#define HALF (BLOCK / 2)
#define UNSUPPORTED 77
#define MOVE(call) expect((call), BLOCK, #call)

static int from, to, pipes[2], second_pipes[2], sockets[2];
static off_t offset;
static char block[BLOCK];
static struct iovec halves[] = {{block, HALF}, {block + HALF, HALF}};
static struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};
static struct io_uring ring;

static void expect(long result, long expected, const char *what) {
    if (result != expected)
        err(EXIT_FAILURE, "%s gave %ld", what, result);
}

static void by_plain(void) {
    MOVE(read(from, block, BLOCK));
    MOVE(write(to, block, BLOCK));
    expect(write(from, block, BLOCK), -1, "a write that must fail");
}

static void by_positional(void) {
    MOVE(pread(from, block, BLOCK, offset));
    MOVE(pwrite(to, block, BLOCK, offset));
}

static void by_vector(void) {
    MOVE(readv(from, halves, 2));
    MOVE(writev(to, halves, 2));
}

static void by_positional_vector(void) {
    MOVE(preadv(from, halves, 2, offset));
    MOVE(pwritev(to, halves, 2, offset));
}

static void by_flagged_vector(void) {
    MOVE(preadv2(from, halves, 2, offset, 0));
    MOVE(pwritev2(to, halves, 2, offset, 0));
}

static void by_sendfile(void) {
    MOVE(sendfile(to, from, NULL, BLOCK));
}

static void by_copy_file_range(void) {
    MOVE(copy_file_range(from, NULL, to, NULL, BLOCK, 0));
}

static void by_splice(void) {
    MOVE(splice(from, NULL, pipes[1], NULL, BLOCK, 0));
    MOVE(splice(pipes[0], NULL, to, NULL, BLOCK, 0));
}

static void by_tee(void) {
    MOVE(read(from, block, BLOCK));
    MOVE(vmsplice(pipes[1], halves, 2, 0));
    MOVE(tee(pipes[0], second_pipes[1], BLOCK, 0));
    MOVE(vmsplice(pipes[0], halves, 2, 0));
    MOVE(splice(second_pipes[0], NULL, to, NULL, BLOCK, 0));
}

static void by_send(void) {
    MOVE(read(from, block, BLOCK));
    MOVE(send(sockets[1], block, BLOCK, 0));
    MOVE(recv(sockets[0], block, BLOCK, MSG_PEEK));
    MOVE(recv(sockets[0], block, BLOCK, 0));
    MOVE(write(to, block, BLOCK));
}

static void by_sendmsg(void) {
    MOVE(read(from, block, BLOCK));
    MOVE(sendmsg(sockets[1], &message, 0));
    MOVE(recvmsg(sockets[0], &message, MSG_PEEK));
    MOVE(recvmsg(sockets[0], &message, 0));
    MOVE(write(to, block, BLOCK));
}

static void by_sendmmsg(void) {
    struct mmsghdr two[] = {{{.msg_iov = halves, .msg_iovlen = 1}},
                            {{.msg_iov = halves + 1, .msg_iovlen = 1}}};
    MOVE(read(from, block, BLOCK));
    expect(sendmmsg(sockets[1], two, 2, 0), 2, "sendmmsg");
    expect(recvmmsg(sockets[0], two, 1, MSG_PEEK, NULL), 1, "recvmmsg");
    expect(recvmmsg(sockets[0], two, 2, 0, NULL), 2, "recvmmsg");
    MOVE(write(to, block, BLOCK));
}

static struct io_uring_sqe *request(unsigned setup_flags) {
    if (!ring.ring_fd && (io_uring_queue_init(8, &ring, setup_flags) < 0 ||
                          io_uring_register_files(&ring, (int[]){from, to}, 2) < 0 ||
                          io_uring_register_buffers(&ring, &(struct iovec){block, BLOCK}, 1) < 0))
        errx(UNSUPPORTED, "io_uring is not available");
    return io_uring_get_sqe(&ring);
}

static int complete(void) {
    struct io_uring_cqe *done = NULL;
    io_uring_submit(&ring);
    while (io_uring_wait_cqe(&ring, &done) < 0)
        continue;
    int result = done->res;
    io_uring_cqe_seen(&ring, done);
    errno = -result;
    return result;
}

#define MOVE_BY_RING(setup_flags, request_flags, operation, ...) \
    do { \
        struct io_uring_sqe *entry = request(setup_flags); \
        io_uring_prep_##operation(entry, __VA_ARGS__); \
        entry->flags |= (request_flags); \
        expect(complete(), BLOCK, #operation); \
    } while (0)

static void by_uring(void) {
    MOVE_BY_RING(0, 0, read, from, block, BLOCK, (__u64)offset);
    MOVE_BY_RING(0, 0, write, to, block, BLOCK, (__u64)offset);
}

static void by_uring_workers(void) {
    MOVE_BY_RING(0, IOSQE_ASYNC, readv, from, halves, 2, (__u64)offset);
    MOVE_BY_RING(0, IOSQE_ASYNC, writev, to, halves, 2, (__u64)offset);
}

static void by_uring_polled(void) {
    MOVE_BY_RING(IORING_SETUP_SQPOLL, IOSQE_FIXED_FILE, read_fixed, 0, block, BLOCK, (__u64)offset, 0);
    MOVE_BY_RING(IORING_SETUP_SQPOLL, IOSQE_FIXED_FILE, write_fixed, 1, block, BLOCK, (__u64)offset, 0);
}

static void by_uring_splice(void) {
    MOVE_BY_RING(0, 0, splice, from, offset, pipes[1], -1, BLOCK, 0);
    MOVE_BY_RING(0, 0, splice, pipes[0], -1, to, offset, BLOCK, 0);
}

static void by_uring_send(void) {
    MOVE(read(from, block, BLOCK));
    MOVE_BY_RING(0, 0, send, sockets[1], block, BLOCK, 0);
    MOVE_BY_RING(0, 0, recv, sockets[0], block, BLOCK, MSG_PEEK);
    MOVE_BY_RING(0, 0, recvmsg, sockets[0], &message, 0);
    MOVE(write(to, block, BLOCK));
}

static void by_uring_multishot(void) {
    io_uring_prep_provide_buffers(request(0), block, BLOCK, 1, 0, 0);
    expect(complete(), 0, "provide_buffers");
    if (offset == 0) {
        static char spare[BLOCK]; /* a multishot request ends when it finds no buffer left */
        io_uring_prep_provide_buffers(request(0), spare, BLOCK, 1, 0, 1);
        expect(complete(), 0, "provide_buffers");
        struct io_uring_sqe *entry = request(0);
        io_uring_prep_recv_multishot(entry, sockets[0], NULL, 0, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
    }
    MOVE(read(from, block, BLOCK));
    MOVE(send(sockets[1], block, BLOCK, 0));
    MOVE(complete());
    MOVE(write(to, block, BLOCK));
}

static void by_aio(void) {
    static aio_context_t context;
    if (!context && syscall(SYS_io_setup, 1, &context) < 0)
        err(UNSUPPORTED, "io_setup");
    struct iocb job = {
        .aio_fildes = (__u32)from, .aio_buf = (uintptr_t)block, .aio_nbytes = BLOCK, .aio_offset = offset};
    struct io_event done;
    expect(syscall(SYS_io_submit, context, 1, &(struct iocb *){&job}), 1, "io_submit");
    expect(syscall(SYS_io_getevents, context, 1, 1, &done, NULL), 1, "io_getevents");
    MOVE(write(to, block, BLOCK));
}

/* The 32-bit getpid has the number of the 64-bit writev. */
static void by_32_bit(void) {
#ifdef __x86_64__
    long number = 20;
    __asm__ volatile("int $0x80" : "+a"(number) : "D"((long)to) : "memory", "r8", "r9", "r10", "r11");
    by_positional();
#else
    errx(UNSUPPORTED, "a 64-bit program cannot make 32-bit calls here");
#endif
}

static void by_mmap(void) {
    void *mapped = mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE, from, offset & -getpagesize());
    MOVE(write(to, mapped, BLOCK));
}

static void *read_pipe(void *unused) {
    MOVE(read(pipes[0], block, BLOCK));
    return unused;
}

static void by_thread(void) {
    pthread_t reader;
    pthread_create(&reader, NULL, read_pipe, NULL);
    MOVE(splice(from, NULL, pipes[1], NULL, BLOCK, 0));
    pthread_join(reader, NULL);
    MOVE(write(to, block, BLOCK));
}

#define METHOD(name) \
    { #name, by_##name }

static const struct {
    const char *name;
    void (*copy_block)(void);
} methods[] = {
    METHOD(plain),
    METHOD(positional),
    METHOD(vector),
    METHOD(positional_vector),
    METHOD(flagged_vector),
    METHOD(sendfile),
    METHOD(copy_file_range),
    METHOD(splice),
    METHOD(tee),
    METHOD(send),
    METHOD(sendmsg),
    METHOD(sendmmsg),
    METHOD(uring),
    METHOD(uring_workers),
    METHOD(uring_polled),
    METHOD(uring_splice),
    METHOD(uring_send),
    METHOD(uring_multishot),
    METHOD(aio),
    METHOD(32_bit),
    METHOD(mmap),
    METHOD(thread),
    {0},
};

int main(int argc, char **argv) {
    size_t chosen = 0;
    while (argc == 5 && methods[chosen].name && strcmp(methods[chosen].name, argv[1]) != 0)
        chosen++;
    if (argc != 5 || !methods[chosen].name)
        errx(2, "usage: traffic METHOD FROM TO BLOCKS");
    if ((from = open(argv[2], O_RDONLY)) < 0 ||
        (to = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0644)) < 0 || pipe(pipes) < 0 ||
        pipe(second_pipes) < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) < 0)
        err(EXIT_FAILURE, "cannot open the files");
    for (off_t end = atol(argv[4]) * BLOCK; offset < end; offset += BLOCK)
        methods[chosen].copy_block();
    return EXIT_SUCCESS;
}
