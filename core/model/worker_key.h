#pragma once

#include "core/model/report.h"

/* Returns a text that is equal for the reports of one worker of one run, for the caller to free. */
static inline char *worker_key_of(const struct report *report) {
    /* 0xff is in no UTF-8 text. */
    return xasprintf("%s\xff%s\xff%s", report->job, report->run_id, report->worker);
}
