#include "core/base/file.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/random.h"

#define WRITER_WAIT_MS 5000

int file_read_fd(int fd, size_t limit, struct buffer *into) {
    assert(into);
    for (size_t start = into->length;;) {
        char *end = buffer_reserve(into, FILE_READ_SLACK_BYTES - 1);
        *end = '\0';
        size_t room = into->capacity - into->length - 1, allowed = limit - (into->length - start);
        ssize_t length = TEMP_FAILURE_RETRY(read(fd, end, allowed < room ? allowed + 1 : room));
        if (length <= 0)
            return length < 0 ? -errno : 0;
        buffer_truncate(into, into->length + (size_t)length);
        if (into->length - start > limit)
            return -EFBIG;
    }
}

int file_read_at(int directory_fd, const char *path, size_t limit, struct buffer *into) {
    CLEANUP_CLOSE int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : file_read_fd(fd, limit, into);
}

int file_read(const char *path, size_t limit, struct buffer *into) {
    return file_read_at(AT_FDCWD, path, limit, into);
}

/* A named pipe that has had no writer yet reads as empty. Returns -EAGAIN once it has one. */
static int wait_for_writer(int fd, size_t limit, struct buffer *into) {
    size_t start = into->length;
    long ready = TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN}, 1, WRITER_WAIT_MS));
    int r = file_read_fd(fd, limit, into);
    return r == 0 && ready == 0 && into->length == start ? -EPIPE : r;
}

int file_read_or_pipe(const char *path, size_t limit, struct buffer *into) {
    assert(into);
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer for ever. */
    CLEANUP_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    size_t start = into->length;
    struct stat status;
    int r = file_read_fd(fd, limit, into);
    if (r == 0 && into->length == start && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        r = wait_for_writer(fd, limit, into);
    if (r != -EAGAIN)
        return r;
    return fcntl(fd, F_SETFL, 0) < 0 ? -errno : file_read_fd(fd, limit - (into->length - start), into);
}

const char *file_explain(int code) {
    return code == -EPIPE ? "it is a named pipe, and nothing writes to it" : strerror(-code);
}

int64_t file_modified_ms(const struct stat *status) {
    assert(status);
    int64_t seconds = MIN(MAX(status->st_mtim.tv_sec, 0), INT64_MAX / 2000);
    return seconds * 1000 + status->st_mtim.tv_nsec / NS_PER_MS;
}

int file_write_all(int fd, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

static int write_bytes(int fd, const void *context) {
    const struct iovec *bytes = context;
    return file_write_all(fd, bytes->iov_base, bytes->iov_len);
}

int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 enum file_durability durability) {
    return file_replace_with(path, write_bytes, &(struct iovec){(void *)bytes, length}, mode, durability);
}

int file_replace_with(const char *path, int (*fill)(int fd, const void *context), const void *context,
                      mode_t mode, enum file_durability durability) {
    const char *name = basename(path);
    CLEANUP_FREE char *directory = name == path ? xstrdup("./") : xstrndup(path, (size_t)(name - path));
    CLEANUP_FREE char *temporary = xasprintf("%s.%.200s.%016" PRIx64 ".tmp", directory, name, random_u64());

    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    int r = fill(fd, context);
    if (r == 0 && durability == FILE_DURABLE && fdatasync(fd) < 0)
        r = -errno;
    /* NFS reports a full disk only here. */
    if (close(fd) < 0 && r == 0)
        r = -errno;
    if (r == 0 && rename(temporary, path) < 0)
        r = -errno;
    if (r < 0)
        unlink(temporary);
    if (r < 0 || durability == FILE_CACHED)
        return r;

    CLEANUP_CLOSE int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory_fd < 0 || fsync(directory_fd) < 0 ? -errno : 0;
}

int file_make_directories(const char *path) {
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -errno;
    CLEANUP_FREE char *parent = xstrndup(path, (size_t)(slash - path));
    int r = file_make_directories(parent);
    if (r < 0)
        return r;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}
