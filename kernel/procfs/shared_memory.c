#include "kernel/procfs/shared_memory.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/file.h"
#include "kernel/procfs/reader.h"

#define LISTED_MAX 100000
#define DEPTH_MAX 32

void memory_objects_done(struct memory_objects *objects) {
    assert(objects);
    free(TAKE_VALUE(*objects, (struct memory_objects){0}).items);
}

static int compare_identities(const void *left, const void *right) {
    const struct memory_object *a = left, *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static int compare_mappings(const void *left, const void *right) {
    const struct memory_object *a = left, *b = right;
    return compare_identities(a, b)
               ?: (a->offset_bytes > b->offset_bytes) - (a->offset_bytes < b->offset_bytes);
}

static void sort_unique(struct memory_objects *objects, int (*compare)(const void *, const void *)) {
    if (objects->count == 0)
        return;
    qsort(objects->items, objects->count, sizeof(*objects->items), compare);
    struct memory_object *last = objects->items;
    FOREACH (object, objects->items + 1, objects->count - 1) {
        if (compare(last, object) != 0)
            *++last = *object;
        last->writable |= object->writable;
        last->bytes = MAX(last->bytes, object->bytes);
    }
    objects->count = (size_t)(last - objects->items) + 1;
}

void memory_objects_sort(struct memory_objects *objects) {
    assert(objects);
    sort_unique(objects, compare_identities);
}

void memory_objects_merge_mappings(struct memory_objects *mappings) {
    assert(mappings);
    if (mappings->count == 0)
        return;
    qsort(mappings->items, mappings->count, sizeof(*mappings->items), compare_mappings);
    struct memory_object *last = mappings->items;
    int64_t covered_to = saturating_add(last->offset_bytes, last->bytes);
    FOREACH (mapping, mappings->items + 1, mappings->count - 1) {
        int64_t end = saturating_add(mapping->offset_bytes, mapping->bytes);
        if (compare_identities(last, mapping) != 0) {
            *++last = *mapping;
            covered_to = end;
        } else if (end > covered_to) {
            last->bytes += end - MAX(covered_to, mapping->offset_bytes);
            covered_to = end;
        }
        last->writable |= mapping->writable;
    }
    mappings->count = (size_t)(last - mappings->items) + 1;
}

struct memory_object *memory_objects_find(const struct memory_objects *objects,
                                          const struct memory_object *like) {
    assert(objects && like);
    return objects->count ? bsearch(like, objects->items, objects->count, sizeof(*like), compare_identities)
                          : NULL;
}

void tmpfs_mounts_done(struct tmpfs_mounts *mounts) {
    assert(mounts);
    FOREACH (mount, mounts->items, mounts->count)
        free(mount->path);
    free(mounts->items);
    free(mounts->namespaces.items);
}

/* The kernel keeps memfds, shared anonymous mappings and segments on a tmpfs that is mounted nowhere. */
static dev_t hidden_device;

static void find_hidden_device(void) {
    CLEANUP_CLOSE int fd = memfd_create("probe", MFD_CLOEXEC);
    struct stat status;
    hidden_device = fd >= 0 && fstat(fd, &status) == 0 ? status.st_dev : makedev(0, 1);
}

static bool is_hidden_device(dev_t device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_hidden_device);
    return device == hidden_device;
}

bool tmpfs_is_mounted(const struct tmpfs_mounts *mounts, dev_t device) {
    assert(mounts);
    FOREACH (mount, mounts->items, mounts->count)
        if (mount->device == device)
            return true;
    return false;
}

static bool is_tmpfs(const struct tmpfs_mounts *mounts, dev_t device) {
    return tmpfs_is_mounted(mounts, device) || is_hidden_device(device);
}

/* Asks no server and mounts nothing, since the path may lead to any filesystem. */
static int describe(int directory_fd, const char *name, int flags, struct statx *ret) {
    flags |= AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT;
    return statx(directory_fd, name, flags, STATX_BASIC_STATS, ret) < 0 ? -errno : 0;
}

static dev_t device_of(const struct statx *status) {
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

static struct memory_object object_of(const struct statx *status) {
    return (struct memory_object){device_of(status), status->stx_ino, (int64_t)status->stx_blocks * 512,
                                  status->stx_ctime.tv_sec, .owner = status->stx_uid};
}

static bool add_namespace(struct tmpfs_mounts *mounts, pid_t pid) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/ns/mnt", pid);
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    FOREACH (known, mounts->namespaces.items, mounts->namespaces.count)
        if (*known == status.st_ino)
            return false;
    APPEND(&mounts->namespaces, status.st_ino);
    return true;
}

void tmpfs_mounts_add(struct tmpfs_mounts *mounts, pid_t pid) {
    assert(mounts);
    CLEANUP_FREE char *table_path = xasprintf("/proc/%d/mounts", pid);
    FILE *table = add_namespace(mounts, pid) ? setmntent(table_path, "re") : NULL;
    if (!table)
        return;
    char line[4096];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof(line));) {
        if (strcmp(entry.mnt_type, "tmpfs") != 0 && strcmp(entry.mnt_type, "rootfs") != 0)
            continue;
        CLEANUP_FREE char *path = xasprintf("/proc/%d/root%s", pid, entry.mnt_dir);
        CLEANUP_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct statx status;
        struct statfs filesystem;
        /* Another mount may cover it. */
        if (fd < 0 || describe(fd, "", AT_EMPTY_PATH, &status) < 0 || is_tmpfs(mounts, device_of(&status)) ||
            fstatfs(fd, &filesystem) < 0 || filesystem.f_type != TMPFS_MAGIC)
            continue;
        APPEND(mounts,
               (struct tmpfs_mount){device_of(&status), hasmntopt(&entry, "ro") ? NULL : TAKE_POINTER(path)});
    }
    endmntent(table);
}

struct listing {
    dev_t device;
    size_t entries;
    struct memory_objects *into;
};

/* Cleaners go by a folder's access time. Only its owner and root may leave that as it is. */
static int open_folder(int parent_fd, const char *name) {
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent_fd, name, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(parent_fd, name, flags) : fd;
}

static bool list_folder(int parent_fd, const char *name, int depth, struct listing *listing) {
    int fd = open_folder(parent_fd, name);
    CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : xcheck(fdopendir(fd));
    /* A mount is reached through a process, which may have ended. */
    bool complete = fd >= 0 || depth > 0 || errno != ENOENT;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct statx status;
        if (++listing->entries > LISTED_MAX)
            return false;
        if ((entry->d_type != DT_REG && entry->d_type != DT_DIR) || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0 ||
            describe(fd, entry->d_name, AT_SYMLINK_NOFOLLOW, &status) < 0 ||
            device_of(&status) != listing->device)
            continue;
        if (S_ISDIR(status.stx_mode))
            complete &= depth < DEPTH_MAX && list_folder(fd, entry->d_name, depth + 1, listing);
        else if (status.stx_blocks > 0)
            APPEND(listing->into, object_of(&status));
    }
    return complete;
}

bool tmpfs_list_files(const struct tmpfs_mounts *mounts, struct memory_objects *into) {
    assert(mounts && into);
    bool complete = true;
    FOREACH (mount, mounts->items, mounts->count)
        if (mount->path)
            complete &= list_folder(AT_FDCWD, mount->path, 0, &(struct listing){mount->device, 0, into});
    return complete;
}

/*  key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap */
void shared_memory_list_segments(struct memory_objects *into) {
    assert(into);
    enum {
        ID = 1,
        CREATOR = 4,
        OWNER = 7,
        ATTACHED = 11,
        DETACHED,
        CHANGED,
        RSS,
        SWAP,
        COLUMNS
    };
    CLEANUP(buffer_done) struct buffer text = {0};
    if (file_read("/proc/sysvipc/shm", 64 << 20, &text) < 0)
        return;
    int64_t column[COLUMNS];
    for (const char *at = text.data;
         (at = strchr(at, '\n')) && proc_numbers_parse(++at, column, COLUMNS) == 0;)
        APPEND(into,
               (struct memory_object){SEGMENT_DEVICE, (uint64_t)column[ID], column[RSS] + column[SWAP],
                                      MAX(MAX(column[ATTACHED], column[DETACHED]), column[CHANGED]),
                                      .owner = (uid_t)column[OWNER], .creator = (pid_t)column[CREATOR]});
}

int shared_memory_list_open(pid_t pid, const struct tmpfs_mounts *mounts, struct memory_objects *into) {
    assert(mounts && into);
    CLEANUP_FREE char *path = xasprintf("/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct statx file, link;
        if (entry->d_name[0] == '.' || describe(dirfd(folder), entry->d_name, 0, &file) < 0 ||
            !S_ISREG(file.stx_mode) || !is_tmpfs(mounts, device_of(&file)) ||
            describe(dirfd(folder), entry->d_name, AT_SYMLINK_NOFOLLOW, &link) < 0)
            continue;
        /* The link's own mode shows how the file was opened. */
        struct memory_object object = object_of(&file);
        object.writable = link.stx_mode & S_IWUSR;
        APPEND(into, object);
    }
    return 0;
}

/*   7f3c5e200000-7f3c6aa00000 rw-s 00000000 00:01 32770    /SYSV00000000 (deleted) */
static bool mapping_parse(char *line, struct memory_object *ret, bool *ret_segment) {
    uint64_t start = strtoull(line, &line, 16), end = *line ? strtoull(line + 1, &line, 16) : 0;
    if (strnlen(line, 6) < 6)
        return false;
    *ret =
        (struct memory_object){.bytes = (int64_t)(end - start), .writable = line[2] == 'w' && line[4] == 's'};
    ret->offset_bytes = (int64_t)(strtoull(line + 5, &line, 16) & INT64_MAX);
    unsigned major = (unsigned)strtoul(line, &line, 16),
             minor = *line ? (unsigned)strtoul(line + 1, &line, 16) : 0;
    ret->device = makedev(major, minor);
    ret->inode = strtoull(line, &line, 10);
    *ret_segment = major == 0 && strncmp(line + strspn(line, " "), "/SYSV", 5) == 0;
    return ret->device != 0;
}

/* Most processes of a tree map the same libraries, so a full list is cleared of repeats before it grows. */
static void add_mapping(struct memory_objects *mappings, const struct memory_object *mapping) {
    if (mappings->count == mappings->capacity) {
        sort_unique(mappings, compare_mappings);
        RESERVE(mappings->items, mappings->capacity, 2 * mappings->count);
    }
    APPEND(mappings, *mapping);
}

int shared_memory_list_mappings(pid_t pid, const struct tmpfs_mounts *mounts, struct memory_objects *shared,
                                struct memory_objects *files) {
    assert(mounts && shared && files);
    CLEANUP(buffer_done) struct buffer text = {0};
    int r = proc_read_whole(pid, "maps", &text);
    struct memory_object mapping;
    bool segment;
    for (char *rest = r < 0 ? NULL : text.data, *line; (line = strsep(&rest, "\n"));) {
        if (!mapping_parse(line, &mapping, &segment))
            continue;
        struct memory_objects *into = is_tmpfs(mounts, mapping.device) ? shared : files;
        mapping.device = segment ? SEGMENT_DEVICE : mapping.device;
        add_mapping(into, &mapping);
    }
    return r;
}
