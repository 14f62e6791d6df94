#include "kernel/procfs/descriptors.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "core/base/cleanup.h"
#include "core/base/text.h"
#include "kernel/procfs/reader.h"

/* Listing this many descriptors costs as much as reading one file. */
#define ENTRIES_PER_READ 8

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

/* The three standard descriptors, and then the others from the highest down: a JVM's first hundreds are its
 * jars. Returns how many there are in `ret`. */
static size_t list_descriptors(pid_t pid, int ret[DESCRIPTORS_READ_MAX], unsigned *reads) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    int all[DESCRIPTORS_LISTED_MAX];
    size_t listed = 0, count = 0;
    for (const struct dirent *entry; folder && listed < ELEMENTSOF(all) && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            all[listed++] = (int)strtol(entry->d_name, NULL, 10);
    *reads += 1 + (unsigned)(listed / ENTRIES_PER_READ);

    size_t standard = 0;
    while (standard < listed && all[standard] <= STDERR_FILENO && count < DESCRIPTORS_READ_MAX)
        ret[count++] = all[standard++];
    while (listed > standard && count < DESCRIPTORS_READ_MAX)
        ret[count++] = all[--listed];
    return count;
}

static void add_kind(struct descriptor_kinds *kinds, pid_t pid, int fd, unsigned *reads) {
    unsigned *bits = fd == STDIN_FILENO    ? &kinds->input
                     : fd <= STDERR_FILENO ? &kinds->output
                                           : &kinds->opened;
    *bits |= descriptor_kind(pid, fd, reads);
}

struct descriptor_kinds descriptors_of_process(pid_t pid, unsigned enough, unsigned *reads) {
    assert(reads);
    int all[DESCRIPTORS_READ_MAX];
    size_t count = list_descriptors(pid, all, reads);
    struct descriptor_kinds kinds = {0};
    for (size_t i = 0; i < count && !(kinds.opened & enough); i++)
        add_kind(&kinds, pid, all[i], reads);
    return kinds;
}

/* The set's fdinfo has a line for each descriptor in it:
 *   tfd:        4 events:       19 data:     7fe100000004  pos:0 ino:75ec7 sdev:c
 * The kernel writes all the lines, however few are read, and the worker cannot use the set meanwhile. */
struct descriptor_kinds descriptors_of_epoll(pid_t pid, int epoll_fd, unsigned enough, unsigned *reads) {
    assert(reads);
    struct descriptor_kinds kinds = {0};
    int64_t table_size, fd;
    *reads += 2;
    if (proc_read_field(pid, "status", "FDSize:", &table_size) < 0)
        return kinds;
    if (table_size > DESCRIPTORS_LISTED_MAX)
        return descriptors_of_process(pid, enough, reads);

    char name[32], text[DESCRIPTORS_READ_MAX * 80];
    snprintf(name, sizeof(name), "fdinfo/%d", epoll_fd);
    int length = proc_read(pid, name, NULL, text, sizeof(text));
    if (length < 0)
        return kinds;
    *reads += length == sizeof(text) - 1 ? (unsigned)table_size / ENTRIES_PER_READ : 0;
    for (const char *line = text; !(kinds.opened & enough) && (line = strstr(line, "\ntfd:")); line++)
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
