/* What a process's descriptors lead to. Only the links in /proc are read, so no file system is asked and
 * nothing blocks. Each function adds the number of links and files that it read to *reads. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* Of a process's first 1,024 descriptors, the three standard ones and the 61 highest are read. */
#define DESCRIPTORS_LISTED_MAX 1024
#define DESCRIPTORS_READ_MAX 64

enum descriptor_kind {
    DESCRIPTOR_OTHER = 0,
    DESCRIPTOR_FILE = 1 << 0, /* any path outside /dev, so a FIFO too */
    DESCRIPTOR_PIPE = 1 << 1,
    DESCRIPTOR_UNIX_SOCKET = 1 << 2,
    DESCRIPTOR_NETWORK_SOCKET = 1 << 3,
    DESCRIPTOR_TIMER = 1 << 4,
};

enum descriptor_kind descriptor_kind(pid_t pid, int fd, unsigned *reads);

/* The kinds in a set of descriptors, as bits. */
struct descriptor_kinds {
    unsigned input, output; /* of descriptor 0; of 1 and 2 */
    unsigned opened;        /* of the rest */
};

/* These stop once `opened` has one of the kinds in `enough`. For a process with more descriptors than are
 * listed, the second gives what the first does. */
struct descriptor_kinds descriptors_of_process(pid_t pid, unsigned enough, unsigned *reads);
struct descriptor_kinds descriptors_of_epoll(pid_t pid, int epoll_fd, unsigned enough, unsigned *reads);

/* Does the process `holder` have the other end of the pipe or FIFO that `pid` has as `fd`? */
bool descriptors_hold_other_end(pid_t holder, pid_t pid, int fd, unsigned *reads);
