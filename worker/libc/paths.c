#include "worker/libc/paths.h"

#include <errno.h>
#include <fcntl.h>

#include "worker/libc/descriptors.h"
#include "worker/libc/rows.h"

#define FOLDERS 256

/* A longer path is judged by the folders in its first part. */
#define FOLDER_MAX 512

/* The rows of recent folders, so that a search along a path does not cost twice the calls. An entry is a hash
 * whose low byte is replaced by the row. */
static uint64_t folders[FOLDERS];

/* It is part of each hash, so a change makes every entry useless. */
static uint64_t generation;

void paths_forget(void) {
    __atomic_fetch_add(&generation, 1, __ATOMIC_RELAXED);
}

/* The length up to and including the last slash that has a name after it. */
static size_t folder_length(const char *path) {
    size_t length = *path == '/';
    for (size_t i = 0; path[i] && i < FOLDER_MAX - 1; i++)
        length = path[i] == '/' && path[i + 1] && path[i + 1] != '/' ? i + 1 : length;
    return length;
}

static unsigned look_up_folder(int directory_fd, const char *path, size_t length) {
    char folder[FOLDER_MAX];
    for (size_t i = 0; i < length; i++)
        folder[i] = path[i];
    for (;;) {
        folder[length] = '\0';
        int row = rows_find_path(directory_fd, folder);
        size_t shorter = folder_length(folder);
        if (row >= 0 || shorter == length)
            return row >= 0 ? (unsigned)row : IO_ROW_UNKNOWN;
        length = shorter;
    }
}

static unsigned row_of_path(int directory_fd, const char *path) {
    size_t length = folder_length(path);
    if (directory_fd != AT_FDCWD && *path != '/')
        return length == 0 ? descriptor_row(directory_fd) : look_up_folder(directory_fd, path, length);

    uint64_t key = io_hash_add(IO_HASH_SEED, __atomic_load_n(&generation, __ATOMIC_RELAXED));
    for (size_t i = 0; i < length; i++)
        key = io_hash_add(key, (unsigned char)path[i]);
    uint64_t *place = &folders[key % FOLDERS], entry = __atomic_load_n(place, __ATOMIC_RELAXED);
    if ((entry ^ key) <= IO_ROW_MASK)
        return (unsigned)(entry & IO_ROW_MASK);
    unsigned row = look_up_folder(AT_FDCWD, path, length);
    if (descriptors_are_owned())
        __atomic_store_n(place, (key & ~IO_ROW_MASK) | row, __ATOMIC_RELAXED);
    return row;
}

void call_end_on_path(struct call call, int directory_fd, const char *path, bool failed) {
    uint64_t ticks = call_ticks(call);
    int saved = errno;
    /* The kernel may give these before it has looked at the path, which need not be readable then. readlink
     * gives EINVAL for any file that is not a link, and its wrapper allows for that. */
    bool refused = failed && (saved == EFAULT || saved == EINVAL || saved == EBADF || saved == ENOSYS);
    if (!call.began || refused)
        return;
    counts_add(row_of_path(directory_fd, path ?: ""), IO_METADATA, IN_TOTALS, (struct io_count){0, 1, ticks});
    errno = saved;
}

void call_end_open(struct call call, int directory_fd, const char *path, int fd) {
    if (fd < 0) {
        call_end_on_path(call, directory_fd, path, true);
        return;
    }
    uint64_t ticks = call_ticks(call);
    descriptors_forget((unsigned)fd, (unsigned)fd); /* its number may have been freed without libc */
    if (call.began)
        counts_add(descriptor_row(fd), IO_METADATA, IN_TOTALS, (struct io_count){0, 1, ticks});
}

void call_end_metadata(struct call call, uint64_t ops) {
    if (call.began && call.row >= IO_FIXED_ROWS)
        counts_add(call.row, IO_METADATA, IN_TOTALS, (struct io_count){0, ops, call_ticks(call)});
}
