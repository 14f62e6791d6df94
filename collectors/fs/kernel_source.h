/* The series with source="kernel", from the BPF programs. */
#pragma once

#include "collectors/emitter.h"
#include "core/base/map.h"
#include "kernel/bpf/tracer.h"

/* Starts as {0}. */
struct kernel_source {
    const struct text_map *names;
    struct tracer *tracer;
    uint64_t skipped_before;
    uint32_t slot; /* 0 unless it is being counted */
};

/* Borrows `names`, the user's names for mounts. */
int kernel_source_start(struct kernel_source *source, struct tracer *tracer, uint32_t slot,
                        const struct text_map *names, struct error *error);
void kernel_source_stop(struct kernel_source *source);

int kernel_source_emit(const struct kernel_source *source, const struct snapshot *snapshot,
                       struct emitter *out, struct error *error);
