/* The series with source="libc", from the preloaded library. */
#pragma once

#include "collectors/emitter.h"
#include "collectors/fs/preload.h"

struct libc_source;

/* Borrows `preload`. Release it with free. */
struct libc_source *libc_source_new(const struct preload *preload);

/* Call it at every sample. It emits only before a report. */
int libc_source_sample(struct libc_source *source, const struct snapshot *snapshot, struct emitter *out,
                       struct error *error);
