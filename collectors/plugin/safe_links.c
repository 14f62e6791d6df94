#include "collectors/plugin/safe_links.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"

#define LINKS_MAX 40 /* as in the kernel */

struct linkers {
    uid_t users[LINKS_MAX];
    size_t count;
};

static int find(int folder_fd, const char *name, int flags) {
    int fd = openat(folder_fd, name, O_PATH | O_CLOEXEC | flags);
    return fd < 0 ? -errno : fd;
}

static int walk(int folder_fd, const char *path, struct linkers *linkers);

static int step(int folder_fd, const char *name, struct linkers *linkers) {
    /* Only asking for a folder sets off an automount. */
    CLEANUP_CLOSE int fd = find(folder_fd, name, O_NOFOLLOW | O_DIRECTORY);
    if (fd == -ENOTDIR)
        fd = find(folder_fd, name, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if (!S_ISLNK(status.st_mode))
        return TAKE_FD(fd);
    if (linkers->count == LINKS_MAX)
        return -ELOOP;
    linkers->users[linkers->count++] = status.st_uid;

    /* A link such as /proc/PID/root does not lead where its text says. */
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC)
        return find(folder_fd, name, 0);
    CLEANUP_FREE char *target = xcalloc(PATH_MAX, 1);
    return readlinkat(fd, "", target, PATH_MAX - 1) < 0 ? -errno : walk(folder_fd, target, linkers);
}

static int walk(int folder_fd, const char *path, struct linkers *linkers) {
    CLEANUP_FREE char *parts = xstrdup(path);
    int fd = find(folder_fd, *path == '/' ? "/" : ".", 0);
    for (char *rest = parts, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        CLEANUP_CLOSE int above_fd = fd;
        fd = step(above_fd, *name ? name : ".", linkers);
    }
    return fd;
}

int safe_links_follow(const char *path, struct stat *ret_status, struct error *error) {
    assert(path);
    assert(ret_status);
    struct linkers linkers = {0};
    CLEANUP_CLOSE int fd = walk(AT_FDCWD, path, &linkers);
    if (fd < 0 || fstat(fd, ret_status) < 0)
        return error_set(error, fd < 0 ? fd : -errno, "cannot read %s: %m", path);
    FOREACH (user, linkers.users, linkers.count)
        if (*user != 0 && *user != geteuid() && *user != ret_status->st_uid)
            return error_set(error, -EPERM,
                             "%s leads through one user's link to another's file; name the file itself",
                             path);
    return TAKE_FD(fd);
}
