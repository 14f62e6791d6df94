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

/* Notes growth, and prunes if that is due. The oldest journals that no receiver waits for go first, then
 * superseded reports in the spool, and last its oldest final reports. Returns how many of those went. */
int64_t prune_after_growth(const char *folder, int64_t blocks, int64_t limit_bytes);
