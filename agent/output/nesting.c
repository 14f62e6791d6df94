#include "agent/output/nesting.h"

#include <inttypes.h>

#include "core/base/text.h"

/* Holds a mark for each enclosing attempt and destination. Marks are hashes, since a URL may hold a secret.
 */
#define MARKS_VARIABLE "PROCTALLY_EXPORTED"

static char *make_mark(const struct destination *destination, const struct report *report,
                       const char *attempt) {
    const char *const names[] = {report->job, report->run_id, attempt};
    uint64_t hash = destination_hash(destination);
    FOREACH (name, names, ELEMENTSOF(names))
        hash = text_hash(hash, *name, strlen(*name) + 1);
    return xasprintf("%016" PRIx64 ",", hash);
}

void nesting_announce(const struct destination *destination, const struct report *report) {
    if (destination->receiver->skips_enclosed)
        return;
    CLEANUP_FREE char *mark = make_mark(destination, report, report->attempt);
    CLEANUP_FREE char *marks = xasprintf("%s%s", getenv(MARKS_VARIABLE) ?: "", mark);
    setenv(MARKS_VARIABLE, marks, true);
}

bool nesting_hides(const struct destination *destination, const struct report *report) {
    if (!report->within)
        return false;
    CLEANUP_FREE char *mark = make_mark(destination, report, report->within);
    return strstr(getenv(MARKS_VARIABLE) ?: "", mark);
}
