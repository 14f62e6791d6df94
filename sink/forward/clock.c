#include "sink/forward/clock.h"

#include <assert.h>
#include <stdlib.h>

/* Less than this is no step. Slewing moves both clocks alike. */
#define STEP_MS 1000

bool forward_clock_advance(struct forward_clock *clock, int64_t wall_ms, int64_t monotonic_ms,
                           int64_t lasting_ms) {
    assert(clock);
    int64_t offset_ms = wall_ms - monotonic_ms;
    if (clock->time_ms == 0)
        clock->offset_ms = clock->stepped_offset_ms = offset_ms;
    if (llabs(offset_ms - clock->stepped_offset_ms) >= STEP_MS) {
        clock->stepped_offset_ms = offset_ms;
        clock->stepped_at_ms = monotonic_ms;
    }
    bool follows =
        llabs(offset_ms - clock->offset_ms) >= STEP_MS && monotonic_ms - clock->stepped_at_ms >= lasting_ms;
    if (follows)
        clock->offset_ms = offset_ms;
    clock->time_ms = follows ? wall_ms : MAX(monotonic_ms + clock->offset_ms, clock->time_ms + 1);
    return follows;
}
