/* The agent's side of the filesystem programs. They are loaded once, for all the workers. */
#pragma once

#include "core/base/error.h"
#include "kernel/bpf/fs_shared.h"
#include "kernel/bpf/tracer.h"

/* Starts counting the tasks in a slot. The first call loads the programs, which takes about 0.1 s. */
int fs_tracer_start(const struct tracer *tracer, uint32_t slot, struct error *error);

/* Stops counting them, and frees their rows. */
void fs_tracer_stop(uint32_t slot);

/* Takes the programs out of the kernel, unless a slot is being counted. */
void fs_tracer_unload_if_idle(void);

/* The calls and requests, of any process on the host, that the kernel has withheld from the programs. */
uint64_t fs_tracer_skipped_events(void);

/* A slot's rows form a ring that starts and ends at FS_UNATTRIBUTED. */
int fs_tracer_read(uint32_t slot, uint64_t row_id, struct fs_row *ret);
