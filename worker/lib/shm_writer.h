/* Makes this process's shared file, maps it, and hands out the room in it. The mapping never moves, so a
 * handle is simply the address of a cell. With no usable directory it is private memory, which readers still
 * see. */
#pragma once

#include <stddef.h>

#include "core/shm/shm_file.h"

struct shm_writer {
    char *base;          /* NULL until the first series */
    unsigned generation; /* rises in a forked child, whose cells start again from 0 */
    uint32_t blocks_ready;

    /* An open-addressed table from a block's tag to its number, plus 1. It is never more than half full. */
    uint16_t block_index[2 * SHM_BLOCKS_MAX];
};

extern struct shm_writer shm_writer __attribute__((visibility("hidden")));

static inline struct shm_header *shm_writer_header(void) {
    return (struct shm_header *)(void *)shm_writer.base;
}

static inline struct shm_block *shm_writer_blocks(void) {
    return (struct shm_block *)(void *)(shm_writer.base + SHM_BLOCKS_START);
}

static inline uint32_t shm_writer_cell_offset(const void *cell) {
    return (uint32_t)((const char *)cell - shm_writer.base - SHM_CELLS_START);
}

void shm_writer_lock(void);
void shm_writer_unlock(void);

/* The rest need the lock. */

/* Publishes a record, and gives its cell if it has one. Returns 0 or a negative errno. */
int shm_writer_add(enum shm_kind kind, const char *text, void **ret_cell);

/* Leaves "SUBJECT: CAUSE" for the agent to log, unless there has been a complaint before. */
void shm_writer_complain(const char *subject, const char *cause);
