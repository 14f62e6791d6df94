/* A probe can say in its shared file that some of its counts are too low. This gives the report the reasons.
 */
#pragma once

#include "collectors/shm/lasting_reasons.h"
#include "collectors/shm/shm_content.h"

struct undercount_check {
    int64_t now_ns;
    bool ended;          /* the file's process has ended */
    bool final;          /* this is the worker's last sample */
    bool standby_counts; /* the file's standby series are in use */
};

void undercounts_emit(struct shm_content *content, struct undercount_check check,
                      struct lasting_reasons *reasons, struct emitter *out);
