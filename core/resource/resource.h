/* An algebra of resources. An allocation maps (device, instance, kind) to a quantity that is never negative.
 * An entry with an instance is bound; one without may go on any single instance of its device. */
#pragma once

#include "core/base/alloc.h"
#include "core/base/error.h"

#define RESOURCE_HOST "host"
#define RESOURCE_UNBOUND (-1)
#define RESOURCE_INSTANCES_MAX 1024
#define RESOURCE_NAME_MAX 63

struct resource {
    char device[RESOURCE_NAME_MAX + 1];
    char kind[RESOURCE_NAME_MAX + 1];
    int instance;
};

static inline struct resource resource_on(struct resource resource, int instance) {
    resource.instance = instance;
    return resource;
}

/* "gpu/0:memory". The host has one instance, which goes unnamed. Returned by value, as in units.h. */
struct resource_text {
    char text[2 * RESOURCE_NAME_MAX + 16];
} resource_name(const struct resource *resource);

/* Starts as {0}. Sorted by device, kind and instance, with no resource twice. */
struct allocation {
    struct allocation_entry {
        struct resource resource;
        int64_t quantity;
    } * items;
    size_t count, capacity;
};

/* What there is to allocate from. Starts as {0}. */
struct device_list {
    struct device {
        char *key;
        int instances;
    } * items;
    size_t count, capacity;
};

void allocation_done(struct allocation *allocation);
void device_list_done(struct device_list *devices);

/* Adds the devices that an allocation names, each with instances up to the highest that it names. */
void device_list_cover(struct device_list *devices, const struct allocation *allocation);

/* How many instances the resource's device has; 0 if it is unknown. */
int device_list_instances(const struct device_list *devices, const struct resource *resource);

/* NULL if there is no such entry; `get` then gives 0. */
const struct allocation_entry *allocation_find(const struct allocation *allocation,
                                               const struct resource *resource);
int64_t allocation_get(const struct allocation *allocation, const struct resource *resource);
void allocation_set(struct allocation *allocation, const struct resource *resource, int64_t quantity);

/* `ret` starts as {0}. */
void allocation_copy(struct allocation *ret, const struct allocation *from);

/* Refuses, by name, an unknown device or instance, and an entry that is there both bound and unbound on a
 * device with one instance. */
int allocation_validate(const struct allocation *allocation, const struct device_list *devices,
                        struct error *error);

/* Refuses an override that names a device which its base does not. */
int allocation_validate_override(const struct allocation *base, const struct allocation *override,
                                 struct error *error);

/* Drops zeros, and binds the entries of devices with one instance. The functions below take and
 * give this normal form. */
void allocation_normalize(struct allocation *allocation, const struct device_list *devices);

/* Entry by entry; bound and unbound ones stay apart. On overflow, or if a quantity would go negative, these
 * fail with -ERANGE and change nothing. */
int allocation_add(struct allocation *allocation, const struct allocation *other, struct error *error);
int allocation_subtract(struct allocation *allocation, const struct allocation *other, struct error *error);

/* The worst case: moves each unbound quantity onto every instance of its device. Fails as `add` does. */
int allocation_overbind(struct allocation *allocation, const struct device_list *devices,
                        struct error *error);

/* Drops an entry that only one side has. */
void allocation_min(struct allocation *allocation, const struct allocation *other);
