/* What the filesystem programs and the agent both read. */
#pragma once

#include <linux/types.h>

#define FS_ROWS_MAX 65536
#define FS_WORKER_MOUNTS_MAX 256 /* later ones share a row for each filesystem, which has no path */
#define FS_WORKER_ROWS_MAX 1024
#define FS_PATH_MAX 256
#define FS_PATH_STEPS_MAX 48
#define FS_STRIPES 8

enum fs_direction {
    FS_READ,
    FS_WRITE,
    FS_DIRECTIONS
};

/* Calls whose bytes cannot be seen. */
enum fs_blind_spot {
    FS_BLIND_AIO,
    FS_BLIND_32_BIT,
    FS_BLIND_MESSAGES,
    FS_BLIND_OLD_URING,
    FS_BLIND_URING_SKIPPED,
    FS_BLIND_URING_OVERFLOW,
    FS_BLIND_URING_MULTISHOT,
    FS_BLIND_URING_ZERO_COPY,
    FS_BLIND_SPOTS
};

/* A row's id says where bytes went. Ids other than these stand for a mount or a filesystem, and have one of
 * the two flags. */
enum fs_fixed_row {
    FS_UNATTRIBUTED,
    FS_PIPE,
    FS_SOCKET,
    FS_DEVICE,
    FS_FIXED_ROWS
};
#define FS_ROW_MOUNT (1ULL << 63)
#define FS_ROW_FILESYSTEM (1ULL << 62)

struct fs_key {
    __u64 slot, row_id;
};

/* One worker's traffic with one mount, filesystem or kind of descriptor. The agent starts a worker's tracing
 * by adding its FS_UNATTRIBUTED row. The kernel adds the others, in a ring that runs through that first one.
 */
struct fs_row {
    __u64 next;                        /* the id of the next row in the ring */
    __u64 rows, blind[FS_BLIND_SPOTS]; /* in the first row only */
    __u64 incomplete;                  /* likewise: 1 once a row could not be added to the ring */

    char type[32], subtype[64];

    /* The mount point as the worker sees it: names that each end in a NUL, the last first. */
    __u32 path_known, path_length;
    char path[2 * FS_PATH_MAX];

    /* By CPU, and a cache line apart, so that a worker's threads do not wait for each other. */
    struct fs_stripe {
        __u64 bytes[FS_DIRECTIONS], ops[FS_DIRECTIONS], mapped_bytes, padding[3];
    } stripes[FS_STRIPES];
};
