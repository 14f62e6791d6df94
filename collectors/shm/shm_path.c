#include "collectors/shm/shm_path.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <uthash.h>
#include <utlist.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"

/* A directory's time stamp moves by the scheduler's tick, so one change can hide another for this long. */
#define STAMP_GRAIN_NS (30 * NS_PER_MS)

#define FIRST_LOOKUP_NS (10 * NS_PER_MS)
#define LOOKUP_GAP_MAX 32 /* refreshes */

/* Half of the descriptors that the process readers leave free. */
#define DESCRIPTOR_SHARE 16

struct root_id {
    uint64_t mount, device, inode;
};

struct lookup {
    pid_t thread;
    int fd;
};

struct shm_root {
    struct root_id id;
    unsigned references;
    struct shm_path *directory;
    bool out_of_descriptors;

    pid_t ran;          /* a thread whose process has run since the last lookup, or 0 */
    unsigned gap, wait; /* in refreshes: after the next lookup, and until it */
    struct lookup *lookup;
    struct offload *offload;
    UT_hash_handle hh;
};

struct shm_path *shm_paths;
static size_t directory_count;
static struct shm_root *roots;

static struct shm_path *directory_add(int fd, dev_t device, bool own) {
    struct shm_path *directory = NEW(struct shm_path);
    *directory = (struct shm_path){.fd = fd, .own = own, .references = own, .device = device};
    directory->opened_ns = (uint64_t)clock_read_ns(CLOCK_BOOTTIME);
    DL_APPEND(shm_paths, directory);
    directory_count++;
    /* Within a container, every file is wanted. */
    if (!own)
        shm_lock(fd, F_RDLCK, 0, 0);
    return directory;
}

struct shm_path *shm_path_own(void) {
    static struct shm_path *own;
    static bool tried;
    if (!tried) {
        tried = true;
        struct stat status;
        /* This comes early, and must not take the number of a standard stream that is closed. */
        CLEANUP_CLOSE int lowest_fd = open(SHM_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        CLEANUP_CLOSE int fd = lowest_fd < 0 ? -1 : fcntl(lowest_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd >= 0 && fstat(fd, &status) == 0)
            own = directory_add(TAKE_FD(fd), status.st_dev, true);
    }
    return own;
}

bool shm_path_changed(struct shm_path *directory) {
    assert(directory);
    struct stat status;
    if (fstat(directory->fd, &status) < 0)
        return false;
    if (memcmp(&status.st_mtim, &directory->modified, sizeof(directory->modified)) != 0) {
        directory->modified = status.st_mtim;
        directory->unsettled_ns = clock_monotonic_ns();
        return true;
    }
    if (directory->unsettled_ns == 0)
        return false;
    if (clock_monotonic_ns() - directory->unsettled_ns > STAMP_GRAIN_NS)
        directory->unsettled_ns = 0;
    return true;
}

void shm_path_close(struct shm_path *directory) {
    assert(directory);
    shm_remove_abandoned(directory->fd, UINT_MAX);
    close(directory->fd);
    DL_DELETE(shm_paths, directory);
    directory_count--;
    free(directory);
}

/* A container's root may be on a filesystem that hangs, and its links must not lead the agent elsewhere.
 * Only tmpfs is accepted, so that nothing done in the directory later can block. */
static void lookup_run(void *argument) {
    struct lookup *lookup = argument;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/root/dev", lookup->thread);
    CLEANUP_CLOSE int dev_fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP_CLOSE int fd = dev_fd < 0 ? -1 : openat(dev_fd, "shm", O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs filesystem;
    if (fd >= 0 && fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        lookup->fd = TAKE_FD(fd);
}

static void lookup_free(void *argument) {
    closep(&((struct lookup *)argument)->fd);
    free(argument);
}

static void lookup_start(struct shm_root *root) {
    root->lookup = NEW(struct lookup);
    *root->lookup = (struct lookup){TAKE_VALUE(root->ran, 0), -1};
    root->offload = offload_start(lookup_run, lookup_free, root->lookup);
    root->wait = root->gap;
    root->gap = MIN(root->gap * 2 + 1, LOOKUP_GAP_MAX);
}

static bool may_add_directory(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && directory_count < limit.rlim_cur / DESCRIPTOR_SHARE;
}

/* Takes the descriptor if the directory is new. */
static struct shm_path *directory_for(int *fd) {
    struct stat status, known;
    if (fstat(*fd, &status) < 0)
        return NULL;
    struct shm_path *directory;
    DL_FOREACH (shm_paths, directory)
        if (directory->device == status.st_dev && fstat(directory->fd, &known) == 0 &&
            known.st_ino == status.st_ino)
            return directory;
    return may_add_directory() ? directory_add(TAKE_FD(*fd), status.st_dev, false) : NULL;
}

static void set_directory(struct shm_root *root, struct shm_path *directory) {
    if (directory)
        directory->references++;
    if (root->directory)
        root->directory->references--;
    root->directory = directory;
}

static void lookup_finish(struct shm_root *root, int64_t deadline_ns) {
    if (!offload_wait(root->offload, deadline_ns))
        return;
    if (root->lookup->fd >= 0) {
        set_directory(root, directory_for(&root->lookup->fd));
        root->out_of_descriptors = !root->directory;
    }
    offload_release(TAKE_POINTER(root->offload));
}

/* Asks only what the kernel has cached. Each mount namespace has mount ids of its own. */
static bool identify(const char *path, struct root_id *ret) {
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) < 0)
        return false;
    *ret = (struct root_id){status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0,
                            (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino};
    return true;
}

struct shm_path *shm_root_follow(struct shm_root **root, pid_t thread) {
    assert(root);
    static struct root_id own;
    char link[32];
    struct root_id id;
    snprintf(link, sizeof(link), "/proc/%d/root", thread);
    if ((own.inode == 0 && !identify("/", &own)) || !identify(link, &id))
        return NULL;

    struct shm_root *found = NULL;
    bool foreign = memcmp(&id, &own, sizeof(id)) != 0;
    if (foreign)
        HASH_FIND(hh, roots, &id, sizeof(id), found);
    bool fresh = foreign && !found;
    if (fresh) {
        found = NEW(struct shm_root);
        found->id = id;
        HASH_ADD(hh, roots, id, sizeof(id), found);
    }
    if (found) {
        found->references++;
        found->ran = thread;
    }
    shm_root_release(*root);
    *root = found;
    if (!fresh)
        return NULL;
    lookup_start(found);
    lookup_finish(found, clock_monotonic_ns() + FIRST_LOOKUP_NS);
    return found->directory;
}

void shm_root_release(struct shm_root *root) {
    if (!root || --root->references > 0)
        return;
    offload_release(root->offload);
    set_directory(root, NULL);
    HASH_DEL(roots, root);
    free(root);
}

const char *shm_root_fault(const struct shm_root *root) {
    return root && root->out_of_descriptors
               ? "too many containers for the agent's descriptors; raise ulimit -n"
               : NULL;
}

void shm_roots_refresh(void) {
    for (struct shm_root *root = roots; root; root = root->hh.next) {
        if (root->offload)
            lookup_finish(root, 0);
        else if (root->wait > 0)
            root->wait--;
        else if (root->ran)
            lookup_start(root);
    }
}
