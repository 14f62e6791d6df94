#include "kernel/procfs/descriptors.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

struct link {
    char path[48];
    char target[256]; /* "" if it could not be read */
};

static void link_read(pid_t pid, int fd, struct link *ret, unsigned *reads) {
    snprintf(ret->path, sizeof(ret->path), "/proc/%d/fd/%d", pid, fd);
    ssize_t length = readlink(ret->path, ret->target, sizeof(ret->target) - 1);
    ret->target[MAX(length, 0)] = '\0';
    ++*reads;
}

/* The link's own mode shows how the file was opened. */
static mode_t link_access(const struct link *link) {
    struct stat status;
    return lstat(link->path, &status) < 0 ? 0 : status.st_mode & (S_IRUSR | S_IWUSR);
}

static enum descriptor_kind socket_kind(const struct link *link) {
    char protocol[32] = "";
    if (getxattr(link->path, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0 ||
        text_equal(protocol, "NETLINK"))
        return DESCRIPTOR_OTHER;
    return text_after(protocol, "UNIX") ? DESCRIPTOR_UNIX_SOCKET : DESCRIPTOR_NETWORK_SOCKET;
}

enum descriptor_kind descriptor_kind(pid_t pid, int fd, unsigned *reads) {
    assert(reads);
    struct link link;
    link_read(pid, fd, &link, reads);
    if (text_after(link.target, "socket:"))
        return socket_kind(&link);
    if (text_after(link.target, "pipe:"))
        return DESCRIPTOR_PIPE;
    if (text_equal(link.target, "anon_inode:[timerfd]"))
        return DESCRIPTOR_TIMER;
    return link.target[0] == '/' && !text_after(link.target, "/dev/") ? DESCRIPTOR_FILE : DESCRIPTOR_OTHER;
}

/* Returns how many there are in `ret`. */
static size_t list_descriptors(pid_t pid, int ret[DESCRIPTORS_READ_MAX], unsigned *reads) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    size_t count = 0;
    for (const struct dirent *entry; folder && count < DESCRIPTORS_READ_MAX && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            ret[count++] = (int)strtol(entry->d_name, NULL, 10);
    ++*reads;
    return count;
}

static void add_kind(struct descriptor_kinds *kinds, pid_t pid, int fd, unsigned *reads) {
    unsigned *bits = fd == STDIN_FILENO    ? &kinds->input
                     : fd <= STDERR_FILENO ? &kinds->output
                                           : &kinds->opened;
    *bits |= descriptor_kind(pid, fd, reads);
}

struct descriptor_kinds descriptors_of_process(pid_t pid, unsigned *reads) {
    assert(reads);
    int all[DESCRIPTORS_READ_MAX];
    size_t count = list_descriptors(pid, all, reads);
    struct descriptor_kinds kinds = {0};
    FOREACH (fd, all, count)
        add_kind(&kinds, pid, *fd, reads);
    return kinds;
}

/* The set's fdinfo has a line for each descriptor in it:
 *   tfd:        4 events:       19 data:     7fe100000004  pos:0 ino:75ec7 sdev:c */
struct descriptor_kinds descriptors_of_epoll(pid_t pid, int epoll_fd, unsigned *reads) {
    assert(reads);
    char name[32], text[DESCRIPTORS_READ_MAX * 80];
    struct descriptor_kinds kinds = {0};
    snprintf(name, sizeof(name), "fdinfo/%d", epoll_fd);
    ++*reads;
    if (proc_read(pid, name, NULL, text, sizeof(text)) < 0)
        return kinds;
    int64_t fd;
    for (const char *line = text; (line = strstr(line, "\ntfd:")); line++)
        if (proc_field_parse(line + 1, "tfd:", &fd) == 0)
            add_kind(&kinds, pid, (int)(fd & INT_MAX), reads);
    return kinds;
}

bool descriptors_hold_other_end(pid_t holder, pid_t pid, int fd, unsigned *reads) {
    assert(reads);
    struct link own, other;
    link_read(pid, fd, &own, reads);
    mode_t own_access = link_access(&own);
    int all[DESCRIPTORS_READ_MAX];
    size_t count = list_descriptors(holder, all, reads);
    FOREACH (each, all, count) {
        link_read(holder, *each, &other, reads);
        if (own.target[0] && text_equal(own.target, other.target) && (link_access(&other) & ~own_access))
            return true;
    }
    return false;
}
