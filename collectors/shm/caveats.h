/* Turns the caveats that a probe has put in its page into reasons in the report. */
#pragma once

#include "collectors/shm/notes.h"
#include "collectors/shm/shm_content.h"

struct caveat_check {
    int64_t now_ns;
    bool ended;          /* the page's process has */
    bool final;          /* this is the worker's last sample */
    bool standby_counts; /* the page's standby series are in use */
};

void caveats_emit(struct page_content *content, struct caveat_check check, struct notes *notes,
                  struct emitter *out);
