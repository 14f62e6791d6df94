#include "agent/engine/host_lock.h"

#include <assert.h>
#include <fcntl.h>
#include <uthash.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/text.h"

/* The kernel neither counts a process's own locks nor sets them against it, so they are kept here too. */
static struct held {
    int64_t key;
    unsigned times;
    UT_hash_handle hh;
} * all_held;

static struct held *find_held(int64_t key) {
    struct held *held;
    HASH_FIND(hh, all_held, &key, sizeof(key), held);
    return held;
}

/* A key holds its kind in the top two bits, and the byte to lock, less one, in the others. */
#define KIND_SHIFT 62

static int control(int command, int64_t key, struct flock *lock) {
    static const char *const paths[HOST_LOCK_KINDS] = {
        [HOST_LOCK_NAME] = "/dev/full", [HOST_LOCK_AGENT] = "/dev/zero", [HOST_LOCK_PROCESS] = "/dev/random"};
    static int fds[HOST_LOCK_KINDS] = {-1, -1, -1};
    uint64_t bits = (uint64_t)key - 1, kind = bits >> KIND_SHIFT;
    if (fds[kind] < 0)
        fds[kind] = open(paths[kind], O_RDWR | O_CLOEXEC);
    lock->l_start = (off_t)(bits - (kind << KIND_SHIFT)) + 1;
    lock->l_len = 1;
    return fcntl(fds[kind], command, lock) < 0 ? -errno : 0;
}

int64_t host_lock_key(enum host_lock_kind kind, const char *const *parts, size_t count) {
    uint64_t hash = TEXT_HASH_SEED;
    FOREACH (part, parts, count)
        hash = text_hash(hash, *part ?: "", strlen(*part ?: "") + 1);
    return (int64_t)(((uint64_t)kind << KIND_SHIFT | hash >> 2) + 1);
}

bool host_lock_take(int64_t key, bool shared) {
    struct held *held = find_held(key);
    if (!held) {
        int r = control(F_SETLK, key, &(struct flock){.l_type = shared ? F_RDLCK : F_WRLCK});
        if (r == -EAGAIN || r == -EACCES)
            return false;
        held = NEW(struct held);
        held->key = key;
        HASH_ADD(hh, all_held, key, sizeof(key), held);
    }
    held->times++;
    return true;
}

void host_lock_release(int64_t key) {
    struct held *held = find_held(key);
    if (!held || --held->times > 0)
        return;
    control(F_SETLK, key, &(struct flock){.l_type = F_UNLCK});
    HASH_DEL(all_held, held);
    free(held);
}

bool host_lock_is_ours(int64_t key) {
    return find_held(key);
}

pid_t host_lock_holder(int64_t key) {
    struct flock lock = {.l_type = F_WRLCK};
    if (control(F_GETLK, key, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

void host_locks_done(struct host_locks *locks) {
    assert(locks);
    FOREACH (key, locks->items, locks->count)
        host_lock_release(*key);
    free(locks->items);
    *locks = (struct host_locks){0};
}
