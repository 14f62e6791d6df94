/* What the kernel calls the mount that a descriptor is on. Both functions may change errno. */
#pragma once

#include <stdbool.h>

#include "core/shm/io_segment.h"

struct mount_description {
    uint64_t point_hash; /* io_hash_text of the mount point, or 0 */
    char type[sizeof(((struct io_scheme *)0)->name)];
};

/* From /proc. Fails where there is none, and for a mount that it does not list, such as that of memfds. */
bool mount_table_describe(int fd, struct mount_description *ret);

/* From the number in statfs, for the few filesystems that it identifies. */
bool mount_table_guess(int fd, struct mount_description *ret);
