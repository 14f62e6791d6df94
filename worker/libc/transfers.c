/* The calls that move bytes. */
#include "worker/libc/transfers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/wrap.h"

void call_end_receive(struct call call, int flags, ssize_t result) {
    call_end(call, IO_READ, BEYOND_TOTALS, flags & MSG_PEEK ? -1 : result);
}

void call_end_messages(struct call call, enum io_kind direction, int flags, const struct mmsghdr *messages,
                       long count) {
    ssize_t bytes = count < 0 || (direction == IO_READ && flags & MSG_PEEK) ? -1 : 0;
    for (long i = 0; bytes >= 0 && i < count; i++)
        bytes += messages[i].msg_len;
    call_end(call, direction, BEYOND_TOTALS, bytes);
}

void call_end_vmsplice(struct call call, int fd, ssize_t result) {
    int saved = errno;
    bool reads = call.began && (SYSTEM_CALL(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    errno = saved;
    call_end(call, reads ? IO_READ : IO_WRITE, BEYOND_TOTALS, result);
}

void transfers_add_mapping(int fd, int flags, size_t length, const void *result) {
    if (result != MAP_FAILED && !(flags & MAP_ANONYMOUS) && counts_are_on())
        counts_add(descriptor_row(fd), IO_MAPPED, IN_TOTALS, (struct io_count){length, 1});
}

WRAPPER(int, recvmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags, void *timeout)) {
    struct call call = call_begin(IO_ROW_SOCKET);
    int result = NEXT(recvmmsg)(fd, messages, count, flags, timeout);
    call_end_messages(call, IO_READ, flags, messages, result);
    return result;
}

WRAPPER(int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags)) {
    struct call call = call_begin(IO_ROW_SOCKET);
    int result = NEXT(sendmmsg)(fd, messages, count, flags);
    call_end_messages(call, IO_WRITE, flags, messages, result);
    return result;
}

/* glibc's own versions of these two make the system call directly. */
WRAPPER(int, eventfd_read, (int fd, uint64_t *ret)) {
    struct call call = call_begin_on(fd);
    int result = NEXT(eventfd_read)(fd, ret);
    call_end(call, IO_READ, IN_TOTALS, result < 0 ? -1 : (ssize_t)sizeof(*ret));
    return result;
}

WRAPPER(int, eventfd_write, (int fd, uint64_t value)) {
    struct call call = call_begin_on(fd);
    int result = NEXT(eventfd_write)(fd, value);
    call_end(call, IO_WRITE, IN_TOTALS, result < 0 ? -1 : (ssize_t)sizeof(value));
    return result;
}

/* `ending` is a statement that may use `call` and `result`. */
#define TRANSFER(name, parameters, arguments, beginning, ending) \
    WRAPPER(ssize_t, name, parameters) { \
        struct call call = beginning; \
        ssize_t result = NEXT(name) arguments; \
        ending; \
        return result; \
    }

#define ON_FILE(name, direction, parameters, arguments) \
    TRANSFER(name, parameters, arguments, call_begin_on(fd), call_end(call, direction, IN_TOTALS, result))

/* A name that ends in _chk is what _FORTIFY_SOURCE calls. Its `room` is the size of the buffer. */
#define PLAIN(name, direction) ON_FILE(name, direction, (int fd, void *data, size_t size), (fd, data, size))
#define AT(name, direction) \
    ON_FILE(name, direction, (int fd, void *data, size_t size, off_t at), (fd, data, size, at))
#define CHECKED_AT(name) \
    ON_FILE(name, IO_READ, (int fd, void *data, size_t size, off_t at, size_t room), \
            (fd, data, size, at, room))
#define VECTOR(name, direction) ON_FILE(name, direction, (int fd, void *parts, int count), (fd, parts, count))
#define VECTOR_AT(name, direction) \
    ON_FILE(name, direction, (int fd, void *parts, int count, off_t at), (fd, parts, count, at))
#define VECTOR_FLAGS(name, direction) \
    ON_FILE(name, direction, (int fd, void *parts, int count, off_t at, int flags), \
            (fd, parts, count, at, flags))

#define RECEIVE(name, parameters, arguments) \
    TRANSFER(name, parameters, arguments, call_begin(IO_ROW_SOCKET), call_end_receive(call, flags, result))
#define SEND(name, parameters, arguments) \
    TRANSFER(name, parameters, arguments, call_begin(IO_ROW_SOCKET), \
             call_end(call, IO_WRITE, BEYOND_TOTALS, result))

#define COPY(name, coverage, parameters, arguments) \
    WRAPPER(ssize_t, name, parameters) { \
        unsigned target_row = descriptor_row(to); \
        struct call call = call_begin_on(from); \
        ssize_t result = NEXT(name) arguments; \
        call_end_copy(call, target_row, coverage, result); \
        return result; \
    }

#define MAP(name) \
    WRAPPER(void *, name, (void *address, size_t length, int protection, int flags, int fd, off_t at)) { \
        void *result = NEXT(name)(address, length, protection, flags, fd, at); \
        transfers_add_mapping(fd, flags, length, result); \
        return result; \
    }

// clang-format off
PLAIN(read, IO_READ)
PLAIN(__read, IO_READ)
PLAIN(write, IO_WRITE)
PLAIN(__write, IO_WRITE)
ON_FILE(__read_chk, IO_READ, (int fd, void *data, size_t size, size_t room), (fd, data, size, room))
AT(pread, IO_READ)
AT(pread64, IO_READ)
AT(pwrite, IO_WRITE)
AT(pwrite64, IO_WRITE)
CHECKED_AT(__pread_chk)
CHECKED_AT(__pread64_chk)
VECTOR(readv, IO_READ)
VECTOR(writev, IO_WRITE)
VECTOR_AT(preadv, IO_READ)
VECTOR_AT(preadv64, IO_READ)
VECTOR_AT(pwritev, IO_WRITE)
VECTOR_AT(pwritev64, IO_WRITE)
VECTOR_FLAGS(preadv2, IO_READ)
VECTOR_FLAGS(preadv64v2, IO_READ)
VECTOR_FLAGS(pwritev2, IO_WRITE)
VECTOR_FLAGS(pwritev64v2, IO_WRITE)

RECEIVE(recv, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
RECEIVE(__recv_chk, (int fd, void *data, size_t size, size_t room, int flags), (fd, data, size, room, flags))
RECEIVE(recvfrom, (int fd, void *data, size_t size, int flags, void *peer, void *peer_size),
        (fd, data, size, flags, peer, peer_size))
RECEIVE(__recvfrom_chk, (int fd, void *data, size_t size, size_t room, int flags, void *peer, void *peer_size),
        (fd, data, size, room, flags, peer, peer_size))
RECEIVE(recvmsg, (int fd, void *message, int flags), (fd, message, flags))
SEND(send, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
SEND(sendto, (int fd, void *data, size_t size, int flags, void *peer, socklen_t peer_size),
     (fd, data, size, flags, peer, peer_size))
SEND(sendmsg, (int fd, void *message, int flags), (fd, message, flags))

COPY(sendfile, IN_TOTALS, (int to, int from, void *at, size_t size), (to, from, at, size))
COPY(sendfile64, IN_TOTALS, (int to, int from, void *at, size_t size), (to, from, at, size))
COPY(copy_file_range, IN_TOTALS, (int from, void *from_at, int to, void *to_at, size_t size, unsigned flags),
     (from, from_at, to, to_at, size, flags))
COPY(splice, BEYOND_TOTALS, (int from, void *from_at, int to, void *to_at, size_t size, unsigned flags),
     (from, from_at, to, to_at, size, flags))
TRANSFER(tee, (int from, int to, size_t size, unsigned flags), (from, to, size, flags),
         call_begin(IO_ROW_PIPE), call_end(call, IO_WRITE, BEYOND_TOTALS, result))
TRANSFER(vmsplice, (int fd, void *parts, size_t count, unsigned flags), (fd, parts, count, flags),
         call_begin(IO_ROW_PIPE), call_end_vmsplice(call, fd, result))

MAP(mmap)
MAP(mmap64)
// clang-format on
