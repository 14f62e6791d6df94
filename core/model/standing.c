#include "core/model/standing.h"

#include <assert.h>

enum standing standing_of(const struct report *report) {
    assert(report);
    static const enum standing by_state[] = {
        [REPORT_RUNNING] = STANDING_RUNNING,
        [REPORT_EXITED] = STANDING_EXITED,
        [REPORT_DETACHED] = STANDING_DETACHED,
        [REPORT_LOST] = STANDING_LOST,
    };
    return report_failed(report) ? STANDING_FAILED : by_state[report->state];
}

const char *standing_name(enum standing standing) {
    static const char *const names[] = {
        [STANDING_RUNNING] = "running",   [STANDING_EXITED] = "exited", [STANDING_FAILED] = "failed",
        [STANDING_DETACHED] = "detached", [STANDING_LOST] = "lost",
    };
    return names[standing];
}

int standing_parse(const char *name) {
    assert(name);
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        if (strcmp(name, standing_name(standing)) == 0)
            return (int)standing;
    return -EINVAL;
}
