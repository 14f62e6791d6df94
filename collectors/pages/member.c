#include "collectors/pages/member.h"

#include <fcntl.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#define STATUS_BYTES_MAX (1 << 20)

static struct member *members;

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

static void read_user(struct member *member) {
    struct stat status;
    if (member->process && stat(proc_path(member->process->pid, "").text, &status) == 0)
        member->user = status.st_uid;
}

static struct member *enter(struct member fields) {
    struct member *member = NEW(struct member), *earlier;
    *member = fields;
    HASH_REPLACE(by_key, members, key, sizeof(member->key), member, earlier);
    if (earlier)
        member->anchored |= TAKE_VALUE(earlier->anchored, false);
    return member;
}

struct member *member_new(struct claimant *claimant, struct process *process) {
    uint64_t started_ns = process->start_ticks * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
    struct member *member =
        enter((struct member){process, claimant, key_of(process->pid), started_ns, 0, process->predates});
    read_user(member);
    return member;
}

struct member *member_new_launcher(struct claimant *claimant, uint64_t key) {
    return enter((struct member){.claimant = claimant, .key = key, .anchored = true});
}

struct member *member_find(uint64_t key, uint64_t by_ns) {
    struct member *member;
    HASH_FIND(by_key, members, &key, sizeof(key), member);
    return member && member->started_ns <= by_ns ? member : NULL;
}

void member_free(struct member *member) {
    if (member_find(member->key, UINT64_MAX) == member)
        HASH_DELETE(by_key, members, member);
    if (member->anchored && place_home())
        page_lock(place_home()->fd, F_UNLCK, member->key, 1);
    view_release(member->view);
    free(member);
}

void member_anchor(struct member *member) {
    if (!member->anchored && place_home())
        page_lock(place_home()->fd, F_RDLCK, member->key, 1);
    member->anchored = true;
}

bool member_vouches_for(struct member *member, uid_t user) {
    if (user == member->user || user == 0 || user == geteuid())
        return true;
    read_user(member);
    return user == member->user;
}
