#include "core/resource/resource.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "core/base/buffer.h"
#include "core/base/cleanup.h"
#include "core/base/map.h"
#include "core/base/text.h"

static int compare_resources(const struct resource *a, const struct resource *b) {
    return strcmp(a->device, b->device) ?: strcmp(a->kind, b->kind) ?: a->instance - b->instance;
}

struct resource_text resource_name(const struct resource *resource) {
    assert(resource);
    struct resource_text name;
    if (resource->instance == RESOURCE_UNBOUND || text_equal(resource->device, RESOURCE_HOST))
        snprintf(name.text, sizeof(name.text), "%s:%s", resource->device, resource->kind);
    else
        snprintf(name.text, sizeof(name.text), "%s/%d:%s", resource->device, resource->instance,
                 resource->kind);
    return name;
}

void allocation_done(struct allocation *allocation) {
    assert(allocation);
    free(allocation->items);
    *allocation = (struct allocation){0};
}

void device_list_done(struct device_list *devices) {
    assert(devices);
    FOREACH (device, devices->items, devices->count)
        intern_release(device->key);
    free(devices->items);
    *devices = (struct device_list){0};
}

void device_list_cover(struct device_list *devices, const struct allocation *allocation) {
    assert(devices && allocation);
    FOREACH (entry, allocation->items, allocation->count) {
        struct device *device = MAP_ENSURE(devices, entry->resource.device);
        device->instances = MAX(device->instances, MAX(entry->resource.instance + 1, 1));
    }
}

int device_list_instances(const struct device_list *devices, const struct resource *resource) {
    assert(devices && resource);
    const struct device *device = MAP_FIND(devices, resource->device);
    return device ? device->instances : 0;
}

/* The index where the resource is, or belongs. */
static size_t locate(const struct allocation *allocation, const struct resource *resource) {
    size_t low = 0, high = allocation->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_resources(&allocation->items[middle].resource, resource) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct allocation_entry *allocation_find(const struct allocation *allocation,
                                               const struct resource *resource) {
    assert(allocation && resource);
    if (!allocation->items)
        return NULL;
    size_t at = locate(allocation, resource);
    bool found = at < allocation->count && compare_resources(&allocation->items[at].resource, resource) == 0;
    return found ? &allocation->items[at] : NULL;
}

int64_t allocation_get(const struct allocation *allocation, const struct resource *resource) {
    assert(allocation && resource);
    const struct allocation_entry *entry = allocation_find(allocation, resource);
    return entry ? entry->quantity : 0;
}

void allocation_set(struct allocation *allocation, const struct resource *resource, int64_t quantity) {
    assert(allocation && resource);
    struct allocation_entry entry = {*resource, quantity};
    size_t at = locate(allocation, resource);
    if (allocation->count == 0 || !allocation_find(allocation, resource)) {
        RESERVE(allocation->items, allocation->capacity, allocation->count + 1);
        memmove(allocation->items + at + 1, allocation->items + at,
                (allocation->count++ - at) * sizeof(entry));
    }
    allocation->items[at] = entry;
}

void allocation_copy(struct allocation *ret, const struct allocation *from) {
    assert(ret && from);
    FOREACH (entry, from->items, from->count)
        APPEND(ret, *entry);
}

static void replace(struct allocation *allocation, struct allocation *with) {
    allocation_done(allocation);
    *allocation = TAKE_VALUE(*with, (struct allocation){0});
}

static int refuse_device(const char *lead, const char *name, const struct device_list *devices,
                         struct error *error) {
    CLEANUP(buffer_done) struct buffer known = {0};
    FOREACH (device, devices->items, devices->count)
        buffer_printf(&known, "%s%s", known.length > 0 ? ", " : "", device->key);
    return error_set(error, -ENODEV, "unknown device \"%s\"; %s %s", name, lead, known.data ?: "none");
}

int allocation_validate(const struct allocation *allocation, const struct device_list *devices,
                        struct error *error) {
    assert(allocation && devices);
    FOREACH (entry, allocation->items, allocation->count) {
        const struct resource *resource = &entry->resource,
                              unbound = resource_on(*resource, RESOURCE_UNBOUND);
        int instances = device_list_instances(devices, resource);
        if (instances == 0)
            return refuse_device("the devices are:", resource->device, devices, error);
        if (resource->instance >= instances)
            return error_set(error, -ENODEV, "unknown instance \"%s/%d\"; the last is %s/%d",
                             resource->device, resource->instance, resource->device, instances - 1);
        if (instances == 1 && resource->instance == 0 && allocation_find(allocation, &unbound))
            return error_set(error, -EEXIST, "%s appears twice, since %s has one instance; keep one entry",
                             resource_name(&unbound).text, resource->device);
    }
    return 0;
}

int allocation_validate_override(const struct allocation *base, const struct allocation *override,
                                 struct error *error) {
    assert(base && override);
    CLEANUP(device_list_done) struct device_list devices = {0};
    device_list_cover(&devices, base);
    FOREACH (entry, override->items, override->count)
        if (device_list_instances(&devices, &entry->resource) == 0)
            return refuse_device("an override may name only the devices of its base:", entry->resource.device,
                                 &devices, error);
    return 0;
}

void allocation_normalize(struct allocation *allocation, const struct device_list *devices) {
    assert(allocation && devices);
    struct allocation normal = {0};
    FOREACH (entry, allocation->items, allocation->count) {
        struct resource resource = entry->resource;
        if (resource.instance == RESOURCE_UNBOUND && device_list_instances(devices, &resource) == 1)
            resource.instance = 0;
        if (entry->quantity > 0)
            allocation_set(&normal, &resource,
                           saturating_add(allocation_get(&normal, &resource), entry->quantity));
    }
    replace(allocation, &normal);
}

static int keep(struct allocation *result, const struct resource *resource, __int128 quantity,
                struct error *error) {
    if (quantity < 0 || quantity > INT64_MAX)
        return error_set(error, -ERANGE, "%s would %s", resource_name(resource).text,
                         quantity < 0 ? "go below zero" : "overflow");
    if (quantity > 0)
        APPEND(result, (struct allocation_entry){*resource, (int64_t)quantity});
    return 0;
}

enum operation {
    ADD,
    SUBTRACT,
    SMALLER
};

static int combine(struct allocation *allocation, const struct allocation *other, enum operation operation,
                   struct error *error) {
    CLEANUP(allocation_done) struct allocation result = {0};
    for (size_t i = 0, j = 0; i < allocation->count || j < other->count;) {
        int order = i == allocation->count ? 1
                    : j == other->count
                        ? -1
                        : compare_resources(&allocation->items[i].resource, &other->items[j].resource);
        const struct resource *resource =
            order <= 0 ? &allocation->items[i].resource : &other->items[j].resource;
        __int128 a = order <= 0 ? allocation->items[i++].quantity : 0;
        __int128 b = order >= 0 ? other->items[j++].quantity : 0;
        const __int128 outcomes[] = {[ADD] = a + b, [SUBTRACT] = a - b, [SMALLER] = MIN(a, b)};
        int r = keep(&result, resource, outcomes[operation], error);
        if (r < 0)
            return r;
    }
    replace(allocation, &result);
    return 0;
}

int allocation_add(struct allocation *allocation, const struct allocation *other, struct error *error) {
    assert(allocation && other);
    return combine(allocation, other, ADD, error);
}

int allocation_subtract(struct allocation *allocation, const struct allocation *other, struct error *error) {
    assert(allocation && other);
    return combine(allocation, other, SUBTRACT, error);
}

void allocation_min(struct allocation *allocation, const struct allocation *other) {
    assert(allocation && other);
    combine(allocation, other, SMALLER, NULL);
}

int allocation_overbind(struct allocation *allocation, const struct device_list *devices,
                        struct error *error) {
    assert(allocation && devices);
    CLEANUP(allocation_done) struct allocation bound = {0}, spread = {0};
    FOREACH (entry, allocation->items, allocation->count) {
        if (entry->resource.instance != RESOURCE_UNBOUND)
            APPEND(&bound, *entry);
        else
            for (int i = 0; i < device_list_instances(devices, &entry->resource); i++)
                APPEND(&spread, (struct allocation_entry){resource_on(entry->resource, i), entry->quantity});
    }
    int r = allocation_add(&bound, &spread, error);
    if (r == 0)
        replace(allocation, &bound);
    return r;
}
