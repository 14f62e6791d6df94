/* Finds the runtimes under `run --probe` that did not load their probe. Such a runtime runs as usual, so the
 * only sign is a process of its program with no shared file. */
#pragma once

#include "collectors/shm/lasting_reasons.h"
#include "collectors/shm/shm_content.h"
#include "collectors/shm/shm_owner.h"

/* One worker's. Starts as {0}. Both are bits for the rows of probes_prepared(). */
struct missing_probes {
    unsigned seen;   /* in some file */
    unsigned missed; /* by some process that will not be sampled again */
};

/* For a process that has run: works out which probe it should load. */
void missing_probes_see_process(struct shm_owner *owner);

/* For a file that has been read. `writer` may be NULL. */
void missing_probes_see_file(struct missing_probes *probes, const struct shm_content *content,
                             struct shm_owner *writer);

/* Call it once the sample's files have been read. `owners` and `gone` are lists. */
void missing_probes_emit(struct missing_probes *probes, const struct shm_owner *owners,
                         const struct shm_owner *gone, bool final, struct lasting_reasons *reasons,
                         struct emitter *out);
