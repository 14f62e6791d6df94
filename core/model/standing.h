/* How an attempt stands: its state, with failures set apart from the others that have exited. */
#pragma once

#include "core/model/report.h"

enum standing {
    STANDING_RUNNING,
    STANDING_EXITED,
    STANDING_FAILED,
    STANDING_DETACHED,
    STANDING_LOST,
    STANDINGS,
};

enum standing standing_of(const struct report *report);
const char *standing_name(enum standing standing);

/* Returns the standing, or -EINVAL. */
int standing_parse(const char *name);
