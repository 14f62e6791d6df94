/* Turns the caveats that a probe has put in its page into reasons in the report. */
#pragma once

#include "collectors/shm/lasting_reasons.h"
#include "collectors/shm/shm_content.h"

struct undercount_check {
    int64_t now_ns;
    bool ended;          /* the page's process has */
    bool final;          /* this is the worker's last sample */
    bool standby_counts; /* the page's standby series are in use */
};

void undercounts_emit(struct shm_content *content, struct undercount_check check,
                      struct lasting_reasons *reasons, struct emitter *out);
