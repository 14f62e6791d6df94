#include "core/resource/fit.h"

#include <assert.h>
#include <string.h>

#include "core/base/cleanup.h"

/* How many times an unbound entry fits on one instance, beside the bound entries of `copies` copies. */
static int64_t fits_on_instance(const struct allocation_entry *entry, int instance, int64_t copies,
                                const struct allocation *need, const struct allocation *room) {
    struct resource resource = resource_on(entry->resource, instance);
    return (allocation_get(room, &resource) - copies * allocation_get(need, &resource)) / entry->quantity;
}

/* `need` is one device's entries. Returns the one that keeps this many copies from fitting, or NULL. */
static const struct allocation_entry *
find_obstacle(const struct allocation *need, const struct allocation *room, int instances, int64_t copies) {
    FOREACH (entry, need->items, need->count)
        if (entry->resource.instance != RESOURCE_UNBOUND &&
            allocation_get(room, &entry->resource) / entry->quantity < copies)
            return entry;

    CLEANUP_FREE int64_t *held = xcalloc((size_t)instances, sizeof(*held)); /* copies, on each instance */
    const struct allocation_entry *scarcest = NULL;
    __int128 fewest = 0, together = 0;
    FOREACH (entry, need->items, need->count) {
        if (entry->resource.instance != RESOURCE_UNBOUND)
            continue;
        __int128 alone = 0;
        together = 0;
        for (int i = 0; i < instances; i++) {
            int64_t here = fits_on_instance(entry, i, copies, need, room);
            held[i] = scarcest ? MIN(held[i], here) : here;
            alone += here;
            together += held[i];
        }
        if (!scarcest || alone < fewest) {
            scarcest = entry;
            fewest = alone;
        }
    }
    return together < copies ? scarcest : NULL;
}

int64_t allocation_copies(const struct allocation *need, const struct allocation *room,
                          const struct allocation_entry **ret_scarcest) {
    assert(need && room);
    CLEANUP(device_list_done) struct device_list devices = {0};
    device_list_cover(&devices, room);
    const struct allocation_entry *scarcest = NULL;
    int64_t copies = INT64_MAX;
    for (size_t first = 0; first < need->count;) {
        struct allocation part = {.items = need->items + first};
        for (; first < need->count &&
               strcmp(need->items[first].resource.device, part.items->resource.device) == 0;
             first++)
            part.count++;
        /* Bisects: `fitting` copies fit on this device, and more than `copies` do not fit on some device. */
        for (int64_t fitting = 0; fitting < copies;) {
            int64_t middle = copies - (copies - fitting) / 2;
            const struct allocation_entry *obstacle =
                find_obstacle(&part, room, device_list_instances(&devices, &part.items->resource), middle);
            if (obstacle) {
                scarcest = obstacle;
                copies = middle - 1;
            } else {
                fitting = middle;
            }
        }
    }
    if (ret_scarcest)
        *ret_scarcest = scarcest;
    return copies;
}
