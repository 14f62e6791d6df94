#include "collectors/shm/shm_owner.h"

#include <fcntl.h>
#include <stdio.h>

#include "collectors/emitter.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/reader.h"

static struct relative *relatives;

static bool stat_in_proc(pid_t pid, const char *name, struct stat *ret) {
    char path[40];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return stat(path, ret) == 0;
}

/* Its PID in its own namespace; 0 if it has gone. */
static pid_t inner_pid(pid_t pid) {
    CLEANUP(buffer_done) struct buffer status = {0};
    return proc_read_whole(pid, "status", &status) < 0 ? 0
                                                       : (pid_t)proc_status_last(status.data, "\nNSpid:", 10);
}

/* A process that may not be inspected is taken to share the agent's namespace. */
static uint64_t key_of(const struct process *process) {
    static uint64_t own_namespace;
    if (own_namespace == 0)
        own_namespace = page_own_key() >> PAGE_PID_BITS;
    struct stat status;
    if (!stat_in_proc(process->thread, "ns/pid", &status) || status.st_ino == own_namespace)
        return page_key(own_namespace, process->pid);
    return page_key(status.st_ino, inner_pid(process->pid));
}

static void read_user(struct relative *relative) {
    struct stat status;
    if (relative->process && stat_in_proc(relative->process->thread, "", &status))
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
    struct relative *relative = enter((struct relative){
        .process = process,
        .claimant = claimant,
        .key = key_of(process),
        .started_ns = (uint64_t)proc_ticks_to_ns((int64_t)process->start_ticks),
        .origin_id = origin_of(process).id,
        .predates = process->predates,
        .baselined = process->baselined,
    });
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
