#include "collectors/runtime/hsperf_locate.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "collectors/runtime/jvm_detect.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

#define DELETED " (deleted)"

/* Returns the path in the line of the JVM's own file, the only one that it maps shared and writable: a
 * monitoring JVM maps those of others too. Cuts `maps` into lines.
 *   7f1c2a9f8000-7f1c2aa00000 rw-s 00000000 fe:00 1835077    /tmp/hsperfdata_spark/412 */
static const char *find_mapping(char *maps, pid_t inner_pid) {
    CLEANUP_FREE char *name = xasprintf("/%d", inner_pid);
    CLEANUP_FREE char *deleted = xasprintf("%s" DELETED, name);
    for (char *line; (line = strsep(&maps, "\n"));)
        if (strstr(line, " rw-s ") && strstr(line, "/hsperfdata_") &&
            (text_ends_with(line, name) || text_ends_with(line, deleted)))
            return strchr(line, '/');
    return NULL;
}

/* The process owns these folders and the agent may be root, so follow no link and open nothing but a plain
 * file of the process's own user. */
static int open_below_root(pid_t thread, const char *path, uid_t owner) {
    CLEANUP_FREE char *root = xasprintf("/proc/%d/root", thread);
    CLEANUP_FREE char *parts = xstrdup(path + 1);
    CLEANUP_CLOSE int fd = open(root, O_PATH | O_CLOEXEC);
    for (char *cursor = parts, *part; fd >= 0 && (part = strsep(&cursor, "/"));) {
        int below = openat(fd, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        closep(&fd);
        fd = below;
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || status.st_uid != owner)
        return -EPERM;
    CLEANUP_FREE char *checked = xasprintf("/proc/self/fd/%d", fd);
    int readable = open(checked, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return readable < 0 ? -errno : readable;
}

int jvm_open_counters(pid_t thread, struct error *error) {
    CLEANUP(jvm_inspection_done) struct jvm_inspection jvm = {0};
    int r = jvm_inspect(thread, &jvm);
    if (r < 0)
        return error_set(error, r, "cannot look for a JVM's counter file: %m; run as its user, or as root");

    const char *path = find_mapping(jvm.maps.data, jvm.inner_pid);
    if (!path)
        return error_set(error, -ENOENT,
                         "a JVM has no counter file; drop -XX:+PerfDisableSharedMem and -XX:-UsePerfData and "
                         "let it write to /tmp, or add --probe jvm");
    if (text_ends_with(path, DELETED))
        return error_set(error, -ENOENT,
                         "a JVM's counter file has been deleted or replaced; add --probe jvm");
    r = open_below_root(thread, path, jvm.user);
    if (r == -ENOENT) {
        /* The map shows a chroot's files from outside it. */
        CLEANUP_FREE char *inside = xasprintf("/tmp%s", strstr(path, "/hsperfdata_"));
        r = open_below_root(thread, inside, jvm.user);
    }
    return r >= 0 ? r : error_set(error, r, "cannot open a JVM's counter file: %m; add --probe jvm");
}
