/* Whole-file reads and writes. Each returns 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "core/base/buffer.h"

/* Appends the rest of a file to `into`, which then ends in a NUL. Past `limit` bytes: -EFBIG. */
int file_read_fd(int fd, size_t limit, struct buffer *into);
int file_read_at(int directory_fd, const char *path, size_t limit, struct buffer *into);
int file_read(const char *path, size_t limit, struct buffer *into);

int file_write_all(int fd, const void *bytes, size_t length);

enum file_durability {
    FILE_CACHED,  /* survives the death of the process */
    FILE_DURABLE, /* survives a power cut too, at the cost of two syncs */
};

/* Replaces `path` so that a reader sees the old content or the new, never a part. The temporary file
 * beside it is named ".NAME.RANDOM.tmp". `mode` is subject to the umask. */
int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 enum file_durability durability);

/* As `mkdir -p`; the folders that it makes are private to their owner. */
int file_make_directories(const char *path);
