/* This process's page: the file, its mapping, and the room in it. The mapping never moves, so a handle is
 * simply the address of a cell. With no usable directory it is private memory, which readers still see. */
#pragma once

#include <stddef.h>

#include "core/shm/shm_file.h"

struct store {
    char *base;      /* NULL until the first series */
    unsigned births; /* rises in a forked child, whose cells start again from 0 */
    uint32_t blocks_ready;

    /* An open-addressed table from a block's tag to its number, plus 1. It is never more than half full. */
    uint16_t block_index[2 * PAGE_BLOCKS_MAX];
};

extern struct store store __attribute__((visibility("hidden")));

static inline struct page_header *store_header(void) {
    return (struct page_header *)(void *)store.base;
}

static inline struct page_block *store_blocks(void) {
    return (struct page_block *)(void *)(store.base + PAGE_BLOCKS_START);
}

static inline uint32_t store_cell_offset(const void *cell) {
    return (uint32_t)((const char *)cell - store.base - PAGE_CELLS_START);
}

void store_lock(void);
void store_unlock(void);

/* The rest need the lock. */

/* Publishes a record, and gives its cell if it has one. Returns 0 or a negative errno. */
int store_add(enum page_kind kind, const char *text, void **ret_cell);

/* Leaves "SUBJECT: CAUSE" for the agent to log, unless there has been a complaint before. */
void store_complain(const char *subject, const char *cause);
