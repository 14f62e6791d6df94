/* Hands the engine what a page held at its last read. */
#pragma once

#include "collectors/shm/notes.h"
#include "collectors/shm/shm_scan.h"

/* `ended` means that the page's process has left it, so these counts are the last. */
void readings_emit_counts(struct page *page, bool ended, struct notes *notes, struct emitter *out);

/* `process` is NULL unless the writer is in the snapshot. */
void readings_emit_gauges(struct page *page, struct process *process, struct emitter *out);

/* For a page whose last counts will never be read. Marks every count that it fed, with the page's fault. */
void readings_mark_lost(const struct page *page, struct notes *notes, struct emitter *out);

/* The page will not be read again. */
void readings_retire(const struct page *page, struct emitter *out);

/* Is the page still waiting to learn whether its standby series count? */
bool readings_are_held(const struct page *page);
