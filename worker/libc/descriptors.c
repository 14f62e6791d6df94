#include "worker/libc/descriptors.h"

#include <errno.h>
#include <sys/syscall.h>

#include "worker/libc/rows.h"
#include "worker/libc/symbols.h"

uint8_t descriptor_rows[DESCRIPTORS_MAX];

static long owner;

/* No descriptor from this one on has ever been remembered. */
static unsigned end;

void descriptors_take_ownership(void) {
    if (counts_are_on())
        owner = SYSTEM_CALL(SYS_getpid);
}

bool descriptors_are_owned(void) {
    return SYSTEM_CALL(SYS_getpid) == owner;
}

static void remember(unsigned fd, unsigned row) {
    unsigned seen = __atomic_load_n(&end, __ATOMIC_RELAXED);
    while (seen <= fd &&
           !__atomic_compare_exchange_n(&end, &seen, fd + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    __atomic_store_n(&descriptor_rows[fd], (uint8_t)(row + 1), __ATOMIC_RELAXED);
}

unsigned descriptors_look_up(int fd) {
    if (!counts_are_on())
        return IO_ROW_UNKNOWN;
    int saved = errno, row = rows_find_descriptor(fd);
    if (row >= 0 && fd < DESCRIPTORS_MAX && descriptors_are_owned())
        remember((unsigned)fd, (unsigned)row);
    errno = saved;
    return row >= 0 ? (unsigned)row : IO_ROW_UNKNOWN;
}

void descriptors_forget(unsigned first, unsigned last) {
    unsigned limit = __atomic_load_n(&end, __ATOMIC_RELAXED);
    for (unsigned fd = first; fd <= last && fd < limit; fd++)
        if (__atomic_load_n(&descriptor_rows[fd], __ATOMIC_RELAXED))
            __atomic_store_n(&descriptor_rows[fd], 0, __ATOMIC_RELAXED);
}
