#include "agent/run/oom_order.h"

#include <fcntl.h>
#include <linux/oom.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/procfs/host.h"
#include "kernel/procfs/reader.h"

/* More than any process of the agent has resident. */
#define AGENT_BYTES (INT64_C(12) << 20)

static bool set_adjustment(pid_t pid, int64_t adjustment) {
    CLEANUP_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && dprintf(fd, "%lld", (long long)adjustment) > 0;
}

void oom_order_put_first(pid_t command, int64_t memory_limit_bytes) {
    char text[32];
    struct error error;
    if (memory_limit_bytes <= 0 || host_check_proc(&error) < 0 ||
        proc_read(getpid(), "oom_score_adj", NULL, text, sizeof(text)) < 0)
        return;
    /* One point counts as a thousandth of the limit. */
    int64_t now = strtol(text, NULL, 10), points = AGENT_BYTES * 1000 / memory_limit_bytes + 1;
    /* The lowest value exempts a process altogether. The agent does not take that, nor take it from the
     * command. */
    if (now == OOM_SCORE_ADJ_MIN ||
        (now - points > OOM_SCORE_ADJ_MIN && set_adjustment(getpid(), now - points)))
        return;
    set_adjustment(command, MIN(now + points, OOM_SCORE_ADJ_MAX));
}
