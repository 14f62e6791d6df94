/* Whole-file reads and writes. Each returns 0 or a negative errno. */
#pragma once

#include <sys/stat.h>

#include "core/base/buffer.h"

#define FILE_READ_SLACK_BYTES 4096

/* Appends the rest of a file to `into`, which then ends in a NUL. Past `limit` bytes it returns -EFBIG, and
 * has read one more. A buffer with room for the limit and the slack does not grow. */
int file_read_fd(int fd, size_t limit, struct buffer *into);
int file_read_at(int directory_fd, const char *path, size_t limit, struct buffer *into);
int file_read(const char *path, size_t limit, struct buffer *into);

/* For a path that a user gave. A pipe is read to its end, but one that nobody opens for writing within 5 s
 * gives -EPIPE. */
int file_read_or_pipe(const char *path, size_t limit, struct buffer *into);

/* Why such a read failed, for a message. */
const char *file_explain(int code);

/* In Unix milliseconds, and never negative. */
int64_t file_modified_ms(const struct stat *status);

int file_write_all(int fd, const void *bytes, size_t length);

enum file_durability {
    FILE_CACHED,  /* survives the death of the process */
    FILE_DURABLE, /* survives a power cut too, at the cost of two syncs */
};

/* Replaces `path` so that a reader sees the old content or the new, never a part. The temporary file
 * beside it is named ".NAME.RANDOM.tmp". `mode` is subject to the umask. */
int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 enum file_durability durability);

/* Likewise for content that `fill` writes to the descriptor, so that it need not all be in memory. */
int file_replace_with(const char *path, int (*fill)(int fd, const void *context), const void *context,
                      mode_t mode, enum file_durability durability);

/* How much a `fill` should gather for each write. */
#define FILE_CHUNK_BYTES 65536

/* As `mkdir -p`; the folders that it makes are private to their owner. */
int file_make_directories(const char *path);
