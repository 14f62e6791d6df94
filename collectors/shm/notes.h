/* The reasons that must stay in a worker's reports after the process that gave rise to them has gone. */
#pragma once

#include "collectors/emitter.h"
#include "core/base/map.h"

/* Starts as {0}. */
struct notes {
    struct text_map unavailable;
    struct text_list marked;
};

void notes_done(struct notes *notes);

/* Lists the subject under `unavailable` from the next notes_emit on. */
void notes_keep(struct notes *notes, const char *subject, const char *reason);

/* Marks a key or a name as approximate. Past a limit, it leaves room in the report for other collectors. */
void notes_mark(struct notes *notes, const char *key, const char *reason, struct emitter *out);

void notes_emit(const struct notes *notes, struct emitter *out);
