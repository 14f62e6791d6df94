/* What became of the reports that one pusher handled. */
#pragma once

#include <stdint.h>

struct pusher_counts {
    int64_t delivered;
    int64_t dropped;       /* refused by the destination, or damaged */
    int64_t left_in_spool; /* with a warning; this pusher does not try them again */
};
