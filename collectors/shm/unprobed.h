/* Finds the runtimes under `run --probe` that did not load their probe. Such a runtime runs as usual, so the
 * only sign is a process of its program with no page. */
#pragma once

#include "collectors/shm/notes.h"
#include "collectors/shm/shm_content.h"
#include "collectors/shm/shm_owner.h"

/* One worker's. Starts as {0}. Both are bits for the rows of probes_prepared(). */
struct unprobed {
    unsigned seen;   /* in some page */
    unsigned missed; /* by some process that will not be sampled again */
};

/* For a process that has run: works out which probe it should load. */
void unprobed_follow(struct relative *relative);

/* For a page that has been read. `writer` may be NULL. */
void unprobed_note_page(struct unprobed *unprobed, const struct page_content *content,
                        struct relative *writer);

/* Call it once the sample's pages have been read. `relatives` and `gone` are lists. */
void unprobed_emit(struct unprobed *unprobed, const struct relative *relatives, const struct relative *gone,
                   bool final, struct notes *notes, struct emitter *out);
