#include "agent/scheduler/placement.h"

#include <assert.h>

#include "core/base/cleanup.h"

void placement_done(struct placement *placement) {
    assert(placement);
    free(placement->run_id);
    free(placement->worker);
    free(placement->share);
    text_map_done(&placement->details);
    *placement = (struct placement){0};
}

void placement_set_detail(struct placement *placement, const char *name, const char *value) {
    assert(placement && name);
    if (value)
        text_map_set(&placement->details, name, value);
    else
        text_map_remove(&placement->details, name);
}

void placement_prefix_worker(struct placement *placement, const char *prefix) {
    assert(placement && placement->worker && prefix);
    CLEANUP_FREE char *plain = placement->worker;
    placement->worker = xasprintf("%s.%s", prefix, plain);
}
