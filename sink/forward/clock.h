/* The time on forwarded samples. A database that has taken one sample from the future refuses all that come
 * after it, so this clock follows a step of the wall clock only once the step has lasted. */
#pragma once

#include "core/base/macros.h"

/* Starts as {0}. Offsets are the wall clock less the monotonic one. */
struct forward_clock {
    int64_t time_ms; /* of the last reading */
    int64_t offset_ms, stepped_offset_ms, stepped_at_ms;
};

/* Sets `time_ms`, to a later time than before unless it follows a step. Returns whether it did follow one. */
bool forward_clock_advance(struct forward_clock *clock, int64_t wall_ms, int64_t monotonic_ms,
                           int64_t lasting_ms);
