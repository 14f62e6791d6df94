#include "collectors/pages/relative.h"

#include <fcntl.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define STATUS_BYTES_MAX (1 << 20)

static struct relative *relatives;

struct proc_path {
    char text[40];
};

static struct proc_path proc_path(pid_t pid, const char *file) {
    struct proc_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
    return path;
}

/* The last number is the PID in the process's own namespace:
 *   NSpid:	4211	7 */
static pid_t inner_pid(pid_t pid) {
    CLEANUP(buffer_done) struct buffer status = {0};
    if (file_read(proc_path(pid, "status").text, STATUS_BYTES_MAX, &status) < 0)
        return 0;
    char *line = strstr(status.data, "\nNSpid:\t");
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

/* A process that may not be inspected is taken to share the agent's namespace. */
static uint64_t key_of(pid_t pid) {
    static uint64_t own_namespace;
    if (own_namespace == 0)
        own_namespace = page_own_key() >> PAGE_PID_BITS;
    struct stat status;
    if (stat(proc_path(pid, "ns/pid").text, &status) < 0 || status.st_ino == own_namespace)
        return page_key(own_namespace, pid);
    return page_key(status.st_ino, inner_pid(pid));
}

static void read_user(struct relative *relative) {
    struct stat status;
    if (relative->process && stat(proc_path(relative->process->pid, "").text, &status) == 0)
        relative->user = status.st_uid;
}

static struct relative *enter(struct relative fields) {
    struct relative *relative = NEW(struct relative), *earlier;
    *relative = fields;
    HASH_REPLACE(by_key, relatives, key, sizeof(relative->key), relative, earlier);
    if (earlier)
        relative->anchored |= TAKE_VALUE(earlier->anchored, false);
    return relative;
}

struct relative *relative_new(struct claimant *claimant, struct process *process) {
    uint64_t started_ns = process->start_ticks * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
    struct relative *relative =
        enter((struct relative){process, claimant, key_of(process->pid), started_ns, 0, process->predates});
    read_user(relative);
    return relative;
}

struct relative *relative_new_launcher(struct claimant *claimant, uint64_t key) {
    return enter((struct relative){.claimant = claimant, .key = key, .anchored = true});
}

struct relative *relative_find(uint64_t key, uint64_t by_ns) {
    struct relative *relative;
    HASH_FIND(by_key, relatives, &key, sizeof(key), relative);
    return relative && relative->started_ns <= by_ns ? relative : NULL;
}

void relative_free(struct relative *relative) {
    if (relative_find(relative->key, UINT64_MAX) == relative)
        HASH_DELETE(by_key, relatives, relative);
    if (relative->anchored && place_home())
        page_lock(place_home()->fd, F_UNLCK, relative->key, 1);
    view_release(relative->view);
    free(relative);
}

void relative_anchor(struct relative *relative) {
    if (!relative->anchored && place_home())
        page_lock(place_home()->fd, F_RDLCK, relative->key, 1);
    relative->anchored = true;
}

bool relative_vouches_for(struct relative *relative, uid_t user) {
    if (user == relative->user || user == 0 || user == geteuid())
        return true;
    read_user(relative);
    return user == relative->user;
}
