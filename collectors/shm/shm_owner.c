#include "collectors/shm/shm_owner.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>

#include "collectors/emitter.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/reader.h"

static struct shm_owner *owners;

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
        own_namespace = shm_own_key() >> SHM_PID_BITS;
    struct stat status;
    if (!stat_in_proc(process->thread, "ns/pid", &status) || status.st_ino == own_namespace)
        return shm_key(own_namespace, process->pid);
    return shm_key(status.st_ino, inner_pid(process->pid));
}

static void read_user(struct shm_owner *owner) {
    struct stat status;
    if (owner->process && stat_in_proc(owner->process->thread, "", &status))
        owner->user = status.st_uid;
}

static struct shm_owner *enter(struct shm_owner fields) {
    struct shm_owner *owner = NEW(struct shm_owner), *earlier;
    *owner = fields;
    HASH_REPLACE(by_key, owners, key, sizeof(owner->key), owner, earlier);
    if (earlier)
        owner->locked |= TAKE_VALUE(earlier->locked, false);
    return owner;
}

struct shm_owner *shm_owner_new(struct shm_worker *worker, struct process *process) {
    assert(worker);
    assert(process);
    struct shm_owner *owner = enter((struct shm_owner){
        .process = process,
        .worker = worker,
        .key = key_of(process),
        .started_ns = (uint64_t)proc_ticks_to_ns((int64_t)process->start_ticks),
        .origin_id = origin_of(process).id,
        .predates = process->predates,
        .baselined = process->baselined,
    });
    read_user(owner);
    return owner;
}

struct shm_owner *shm_owner_new_launcher(struct shm_worker *worker, uint64_t key) {
    assert(worker);
    return enter((struct shm_owner){.worker = worker, .key = key, .locked = true});
}

struct shm_owner *shm_owner_find(uint64_t key, uint64_t by_ns) {
    struct shm_owner *owner;
    HASH_FIND(by_key, owners, &key, sizeof(key), owner);
    return owner && owner->started_ns <= by_ns ? owner : NULL;
}

void shm_owner_free(struct shm_owner *owner) {
    assert(owner);
    if (shm_owner_find(owner->key, UINT64_MAX) == owner)
        HASH_DELETE(by_key, owners, owner);
    if (owner->locked && shm_path_own())
        shm_lock(shm_path_own()->fd, F_UNLCK, owner->key, 1);
    shm_root_release(owner->root);
    free(owner);
}

void shm_owner_lock(struct shm_owner *owner) {
    assert(owner);
    if (!owner->locked && shm_path_own())
        shm_lock(shm_path_own()->fd, F_RDLCK, owner->key, 1);
    owner->locked = true;
}

bool shm_owner_accepts_user(struct shm_owner *owner, uid_t user) {
    assert(owner);
    if (user == owner->user || user == 0 || user == geteuid())
        return true;
    read_user(owner);
    return user == owner->user;
}
