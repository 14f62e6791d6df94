#include "agent/engine/claim.h"

#include <fcntl.h>
#include <uthash.h>

#include "core/base/text.h"

#define SUFFIX_MAX 100000

/* A claim is a lock on one byte, at the hash of the names. Every user can open /dev/full and nothing else
 * locks it, so claims span users and state directories, need one descriptor, and leave nothing behind. The
 * kernel does not set a process's own locks against it, so those are kept here too. */
struct claim {
    int64_t offset;
    unsigned holders;
    UT_hash_handle hh;
};

static struct claim *claims;

/* The name that last needed a suffix, and how far its suffixes are known to be taken. */
static int64_t crowded_offset;
static int crowded_suffix;

/* Returns false only if another process holds it. */
static bool set_lock(int64_t offset, short type) {
    static int fd = -1;
    if (fd < 0)
        fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
    return fcntl(fd, F_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static int64_t offset_of(const struct report *report, const char *worker) {
    uint64_t hash = text_hash(TEXT_HASH_SEED, report->job, strlen(report->job) + 1);
    hash = text_hash(hash, report->run_id, strlen(report->run_id) + 1);
    return (int64_t)(text_hash(hash, worker, strlen(worker) + 1) >> 2) + 1;
}

static bool try_claim(int64_t offset, bool unique) {
    struct claim *claim;
    HASH_FIND(hh, claims, &offset, sizeof(offset), claim);
    if ((claim || !set_lock(offset, F_WRLCK)) && unique)
        return false;
    if (!claim) {
        claim = NEW(struct claim);
        claim->offset = offset;
        HASH_ADD(hh, claims, offset, sizeof(offset), claim);
    }
    claim->holders++;
    return true;
}

int64_t claim_name(struct report *report, bool unique) {
    int64_t plain = offset_of(report, report->worker);
    if (try_claim(plain, unique))
        return plain;
    for (int suffix = plain == crowded_offset ? crowded_suffix + 1 : 2;; suffix++) {
        CLEANUP_FREE char *name =
            text_make_utf8(xasprintf("%.*s-%d", REPORT_NAME_MAX - 8, report->worker, suffix));
        int64_t offset = offset_of(report, name);
        if (try_claim(offset, suffix < SUFFIX_MAX)) {
            crowded_offset = plain;
            crowded_suffix = suffix;
            xreplace(&report->worker, name);
            return offset;
        }
    }
}

void claim_release(int64_t offset) {
    struct claim *claim;
    HASH_FIND(hh, claims, &offset, sizeof(offset), claim);
    if (!claim || --claim->holders > 0)
        return;
    set_lock(offset, F_UNLCK);
    HASH_DEL(claims, claim);
    free(claim);
    crowded_offset = 0;
}
