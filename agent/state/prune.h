/* Keeps a host's folder within its limit, without a scan at each start.
 *
 * Space is counted in blocks, and a journal takes at least one, which bounds their number too. Agents append
 * a byte to the file `growth` for each block that they add. Whoever finds that an eighth of the limit has
 * been added scans the folder, and brings it down to seven eighths. */
#pragma once

#include "core/base/macros.h"

#define PRUNE_BLOCK_BYTES 32768

static inline int64_t prune_blocks(int64_t bytes) {
    return (bytes + PRUNE_BLOCK_BYTES - 1) / PRUNE_BLOCK_BYTES;
}

struct prune_limits {
    int64_t bytes;
    int64_t archive_age_ns; /* 0 for no limit */
};

/* Notes growth, and prunes if that is due. The oldest journals that no receiver waits for go first, and leave
 * their last reports in the archive (archive.h), which may take a quarter of the limit. Then go superseded
 * reports in the spool, then the archive, and last the spool's oldest final reports. Returns how many of
 * those went. */
int64_t prune_after_growth(const char *folder, int64_t blocks, struct prune_limits limits);
