/* Hands the engine what a shared file held at its last read. */
#pragma once

#include "collectors/shm/lasting_reasons.h"
#include "collectors/shm/shm_scan.h"

/* `ended` means that the file's process has left it, so these counts are the last. */
void shm_emit_counts(struct shm_file *file, bool ended, struct lasting_reasons *reasons, struct emitter *out);

/* `process` is NULL unless the writer is in the snapshot. */
void shm_emit_gauges(struct shm_file *file, struct process *process, struct emitter *out);

/* For a file whose process has ended. A heap can fill between two samples, and only the file shows that. */
void shm_emit_full_heap(const struct shm_file *file, struct emitter *out);

/* For a file whose last counts will never be read. Marks every count that it fed, with the file's fault. */
void shm_emit_lost(const struct shm_file *file, struct lasting_reasons *reasons, struct emitter *out);

/* The file will not be read again. */
void shm_emit_retirement(const struct shm_file *file, struct emitter *out);

/* Is the file still waiting to learn whether its standby series count? */
bool shm_awaits_source(const struct shm_file *file);
