/* Hands the engine what a page held at its last read. */
#pragma once

#include "collectors/shm/lasting_reasons.h"
#include "collectors/shm/shm_scan.h"

/* `ended` means that the page's process has left it, so these counts are the last. */
void shm_emit_counts(struct shm_file *file, bool ended, struct lasting_reasons *reasons, struct emitter *out);

/* `process` is NULL unless the writer is in the snapshot. */
void shm_emit_gauges(struct shm_file *file, struct process *process, struct emitter *out);

/* For a page whose last counts will never be read. Marks every count that it fed, with the page's fault. */
void shm_emit_lost(const struct shm_file *file, struct lasting_reasons *reasons, struct emitter *out);

/* The page will not be read again. */
void shm_emit_retirement(const struct shm_file *file, struct emitter *out);

/* Is the page still waiting to learn whether its standby series count? */
bool shm_awaits_source(const struct shm_file *file);
