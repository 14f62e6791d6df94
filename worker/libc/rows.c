#include "worker/libc/rows.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "worker/libc/counts.h"
#include "worker/libc/mount_table.h"
#include "worker/libc/symbols.h"
#include "worker/libc/text.h"

#define MOUNT_PROBES 4
#define NOT_FOUND (-1)

/* Newer than some headers that we are built with. The unique id, of Linux 6.8, is never used again. */
#define WANT_MOUNT_ID (0x1000 | 0x4000)
#define MOUNT_ID_OFFSET 0x90

struct identity {
    unsigned type; /* S_IFREG and the like */
    uint64_t key;  /* stands for the mount. Its low byte is 0. */
};

static struct identity identity_of(unsigned mode, uint64_t device, uint64_t mount_id) {
    uint64_t hash = io_hash_add(io_hash_add(IO_HASH_SEED, device), mount_id);
    return (struct identity){mode & S_IFMT, (hash | UINT64_C(1) << 63) & ~IO_ROW_MASK};
}

/* statx can be told not to ask the server, where fstat would first send an NFS file's dirty pages. */
static bool identify(int fd, const char *path, struct identity *ret) {
    int flags = AT_EMPTY_PATH | AT_NO_AUTOMOUNT;
    union {
        struct statx status;
        uint64_t words[sizeof(struct statx) / sizeof(uint64_t)];
        struct stat old;
    } file;
    if (SYSTEM_CALL(SYS_statx, fd, path, flags | AT_STATX_DONT_SYNC, STATX_TYPE | WANT_MOUNT_ID, &file) ==
        0) {
        uint64_t device = (uint64_t)file.status.stx_dev_major << 32 | file.status.stx_dev_minor;
        *ret = identity_of(file.status.stx_mode, device, file.words[MOUNT_ID_OFFSET / sizeof(uint64_t)]);
        return true;
    }
    /* Linux before 4.11 has no statx, and older container runtimes forbid it. */
    if ((errno != ENOSYS && errno != EPERM) || SYSTEM_CALL(SYS_newfstatat, fd, path, &file, flags) < 0)
        return false;
    *ret = identity_of(file.old.st_mode, file.old.st_dev, 0);
    return true;
}

static uint64_t *mount_entry(struct io_segment *segment, uint64_t key, size_t probe) {
    return &segment->mounts[((key >> 8) + probe) % IO_MOUNTS];
}

static int recall_mount(struct io_segment *segment, uint64_t key) {
    for (size_t probe = 0; probe < MOUNT_PROBES; probe++) {
        uint64_t entry = __atomic_load_n(mount_entry(segment, key, probe), __ATOMIC_ACQUIRE);
        if ((entry & ~IO_ROW_MASK) == key)
            return (int)(entry % IO_ROWS);
    }
    return NOT_FOUND;
}

/* When its places are all taken it pushes out another mount, which is then looked up again. */
static void remember_mount(struct io_segment *segment, uint64_t key, unsigned row) {
    size_t probe = 0;
    while (probe < MOUNT_PROBES - 1 && __atomic_load_n(mount_entry(segment, key, probe), __ATOMIC_RELAXED))
        probe++;
    __atomic_store_n(mount_entry(segment, key, probe), key | row, __ATOMIC_RELEASE);
}

static unsigned row_of_type(struct io_segment *segment, const char *type) {
    for (unsigned row = IO_FIXED_ROWS; row < IO_ROWS && row < segment->row_count; row++) {
        const struct io_scheme *scheme = &segment->schemes[row];
        if (__atomic_load_n(&scheme->ready, __ATOMIC_ACQUIRE) && same_text(scheme->name, type))
            return row;
    }
    unsigned row = __atomic_fetch_add(&segment->row_count, 1, __ATOMIC_RELAXED);
    if (row >= IO_ROWS)
        return IO_ROW_UNKNOWN;
    for (size_t i = 0; type[i]; i++)
        segment->schemes[row].name[i] = type[i];
    __atomic_store_n(&segment->schemes[row].ready, 1, __ATOMIC_RELEASE);
    return row;
}

static unsigned row_of_mount(struct io_segment *segment, const struct mount_description *mount) {
    for (size_t i = 0; i < IO_NAMED_MAX && i < segment->named_count; i++)
        if ((segment->named[i] & ~IO_ROW_MASK) == (mount->point_hash & ~IO_ROW_MASK))
            return (unsigned)(segment->named[i] % IO_ROWS);
    return row_of_type(segment, mount->type);
}

/* A mount that this process's table lacks may be in that of a process with another root, so the guess at its
 * type is remembered only for this root. */
static int learn_mount(struct io_segment *segment, uint64_t key, int fd) {
    struct identity root = {0};
    identify(AT_FDCWD, "/", &root);
    uint64_t unlisted_key = identity_of(0, key, root.key).key;
    int row = recall_mount(segment, unlisted_key);
    if (row >= 0)
        return row;

    struct mount_description mount;
    errno = 0;
    bool listed = mount_table_describe(fd, &mount);
    bool unlisted = !listed && errno == 0; /* otherwise there is no /proc, or no descriptor to spare */
    row = listed || mount_table_guess(fd, &mount) ? (int)row_of_mount(segment, &mount) : IO_ROW_UNKNOWN;
    if (listed || unlisted)
        remember_mount(segment, listed ? key : unlisted_key, (unsigned)row);
    return row;
}

int rows_find_descriptor(int fd) {
    struct identity file;
    if (fd < 0 || !identify(fd, "", &file))
        return NOT_FOUND;
    if (file.type == S_IFIFO)
        return IO_ROW_PIPE;
    if (file.type == S_IFSOCK)
        return IO_ROW_SOCKET;
    if (file.type == S_IFCHR || file.type == S_IFBLK)
        return IO_ROW_DEVICE;
    int row = recall_mount(counts_attached(), file.key);
    return row >= 0 ? row : learn_mount(counts_attached(), file.key, fd);
}

int rows_find_path(int directory_fd, const char *path) {
    struct identity file;
    if (!identify(directory_fd, path, &file))
        return NOT_FOUND;
    int row = recall_mount(counts_attached(), file.key);
    if (row >= 0)
        return row;
    /* Closing a descriptor from O_PATH leaves the process's locks on the file alone. */
    int fd = (int)SYSTEM_CALL(SYS_openat, directory_fd, *path ? path : ".", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return IO_ROW_UNKNOWN;
    row = learn_mount(counts_attached(), file.key, fd);
    SYSTEM_CALL(SYS_close, fd);
    return row;
}
