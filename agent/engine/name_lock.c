#include "agent/engine/name_lock.h"

#include <assert.h>

#include "agent/engine/host_lock.h"
#include "core/base/text.h"

#define SUFFIX_MAX 100000

/* The name that last needed a suffix, and how far its suffixes are known to be taken. */
static int64_t crowded_key;
static int crowded_suffix;

static int64_t key_of(const struct report *report, const char *worker) {
    return host_lock_key(HOST_LOCK_NAME, (const char *[]){report->job, report->run_id, worker}, 3);
}

int64_t name_lock_key(const struct report *report) {
    assert(report);
    return key_of(report, report->worker);
}

int64_t name_lock_take(struct report *report, bool unique) {
    assert(report);
    int64_t plain = name_lock_key(report);
    if (!(unique && host_lock_is_ours(plain)) && host_lock_take(plain, false))
        return plain;
    if (!unique)
        return 0;
    for (int suffix = plain == crowded_key ? crowded_suffix + 1 : 2;; suffix++) {
        CLEANUP_FREE char *name =
            text_make_utf8(xasprintf("%.*s-%d", REPORT_NAME_MAX - 8, report->worker, suffix));
        int64_t key = key_of(report, name);
        bool taken = !host_lock_is_ours(key) && host_lock_take(key, false);
        if (taken || suffix >= SUFFIX_MAX) {
            crowded_key = plain;
            crowded_suffix = suffix;
            xreplace(&report->worker, name);
            return taken ? key : 0;
        }
    }
}

void name_lock_release(int64_t key) {
    host_lock_release(key);
    if (key != 0)
        crowded_key = 0;
}
