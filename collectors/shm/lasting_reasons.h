/* The reasons that must stay in a worker's reports after the process that gave rise to them has gone. */
#pragma once

#include "collectors/emitter.h"
#include "core/base/map.h"

/* Starts as {0}. */
struct lasting_reasons {
    struct text_map unavailable;
    struct text_list marked;
};

void lasting_reasons_done(struct lasting_reasons *reasons);

/* Lists the subject under `unavailable` from the next lasting_reasons_emit on. */
void lasting_reasons_unavailable(struct lasting_reasons *reasons, const char *subject, const char *reason);

/* Marks a key or a name as approximate. After 100 keys, the reason goes under `unavailable` instead, to leave
 * room in the report for other collectors. */
void lasting_reasons_approximate(struct lasting_reasons *reasons, const char *key, const char *reason,
                                 struct emitter *out);

void lasting_reasons_emit(const struct lasting_reasons *reasons, struct emitter *out);
