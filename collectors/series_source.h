/* Several collectors can describe the heap and the GC pauses of one process. This is the order among them. */
#pragma once

#include "core/base/macros.h"

/* A later source outranks an earlier one. docs/collectors.md has the same table.
 *
 * The heap: a source that reports a process's heap claims the process. The `heap` collector reports the
 * native heap of the unclaimed processes, so it samples after the others. A plug-in's text names no process,
 * so a plug-in chooses among the unclaimed ones, and chooses again if a higher source claims its choice.
 *
 * A counter file and a probe count the same pauses, so only one of them is used at a time. The probe stands
 * by while the counter file can be read. Once the probe has taken over, the counter file is not read again.
 * See `offer_probe` in runtime/runtime.h. */
enum __attribute__((packed)) series_source {
    SOURCE_NONE, /* the kernel's figures stand for the heap, as runtime="native" */
    SOURCE_PLUGIN,
    SOURCE_SHARED_FILE, /* a probe, or the worker library */
    SOURCE_COUNTER_FILE,
};

/* `held` is the heap_source of a process. */
static inline void source_claim(enum series_source *held, enum series_source source) {
    *held = MAX(*held, source);
}

/* Does nothing unless `source` holds the claim. */
static inline void source_release(enum series_source *held, enum series_source source) {
    if (*held == source)
        *held = SOURCE_NONE;
}
