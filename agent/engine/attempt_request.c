#include "agent/engine/attempt_request.h"

#include <assert.h>

#include "core/analysis/request.h"

/* Agents with different state directories make separate totals, so each may have the whole share. */
static int64_t share_key(const struct agent_options *options, const char *share) {
    CLEANUP_FREE char *user = xasprintf("%u", getuid());
    const char *name[] = {"share", user, options->output.state_dir ?: getenv("XDG_STATE_HOME"), share};
    return host_lock_key(HOST_LOCK_NAME, name, ELEMENTSOF(name));
}

void attempt_take_request(struct attempt *attempt, const struct agent_options *options,
                          const struct identity *identity) {
    assert(attempt && options && identity);
    if (!identity->request)
        return;
    if (identity->share) {
        int64_t key = share_key(options, identity->share);
        if (host_lock_is_ours(key) || !host_lock_take(key, false))
            return;
        attempt->request_lock = key;
    }
    intern_replace(&attempt->scheduler_request, identity->request);
    request_fill(identity->request, &attempt->report->request);
}

void attempt_drop_request(struct attempt *attempt) {
    assert(attempt);
    intern_replace(&attempt->scheduler_request, NULL);
}
