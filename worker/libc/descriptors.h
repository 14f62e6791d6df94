/* Remembers the row of each descriptor, from its first use until it is closed. It does not matter how the
 * process came by the descriptor: opened, inherited, duplicated or received. No function changes errno. */
#pragma once

#include "worker/libc/counts.h"

/* A higher descriptor is looked up at each call. */
#define DESCRIPTORS_MAX 65536

/* One more than the row, or 0. */
extern uint8_t descriptor_rows[DESCRIPTORS_MAX];

/* Call it at the start, and in the child of a fork. */
void descriptors_take_ownership(void);

/* False in the child of a vfork. It has descriptors and a working directory of its own but its parent's
 * memory, so it may forget what is remembered and must add nothing. */
bool descriptors_are_owned(void);

unsigned descriptors_look_up(int fd);

/* Both ends are included. Call it before a close, since another thread may get the number at once, and after
 * it, since another thread may have used the old descriptor in between. */
void descriptors_forget(unsigned first, unsigned last);

static inline unsigned descriptor_row(int fd) {
    unsigned known =
        (unsigned)fd < DESCRIPTORS_MAX ? __atomic_load_n(&descriptor_rows[fd], __ATOMIC_RELAXED) : 0;
    return known ? known - 1 : descriptors_look_up(fd);
}

/* The row is found first, because the descriptor may be closed while the call waits. */
static inline struct call call_begin_on(int fd) {
    return call_begin(descriptor_row(fd));
}
