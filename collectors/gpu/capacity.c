#include "collectors/gpu/capacity.h"

#include <assert.h>

#include "collectors/gpu/nvml.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "core/resource/resource.h"

/* Without persistence mode, the driver first has to start each GPU. */
#define WAIT_S 10

struct query {
    int status;
    struct error error;
    unsigned count;
    int64_t bytes[RESOURCE_INSTANCES_MAX]; /* 0 for a GPU that does not say */
};

static void run_query(void *argument) {
    struct query *query = argument;
    const struct nvml *nvml;
    query->status = nvml_open(&nvml, &query->count, &query->error);
    if (query->status < 0)
        return;
    query->status = -EIO;
    for (unsigned gpu = 0; gpu < query->count; gpu++) {
        struct nvml_device *device;
        struct nvml_memory memory;
        int status = nvml->read_memory ? nvml->find_device(gpu, &device) ?: nvml->read_memory(device, &memory)
                                       : NVML_UNSUPPORTED;
        if (status == NVML_OK) {
            query->bytes[gpu] = (int64_t)MIN(memory.total_bytes, INT64_MAX);
            query->status = 0;
        } else {
            error_format(&query->error, 0, "GPU %u does not give its memory: %s", gpu,
                         nvml->describe(status));
        }
    }
}

int gpu_capacity(struct series_map *capacity, struct error *error) {
    assert(capacity);
    struct query *query = NEW(struct query);
    struct offload *offload = offload_start(run_query, free, query);
    int r = 0;
    if (!offload_wait(offload, clock_monotonic_ns() + WAIT_S * NS_PER_S))
        r = error_set(error, -ETIMEDOUT, "the NVIDIA driver did not answer within %d s", WAIT_S);
    else if (query->status < 0)
        r = error_set(error, query->status, "%s", query->error.text);
    for (unsigned gpu = 0; r == 0 && gpu < query->count; gpu++)
        if (query->bytes[gpu] > 0)
            series_map_set(capacity, resource_name(&(struct resource){"gpu", "memory", (int)gpu}).text,
                           value_integer(query->bytes[gpu]));
    offload_release(offload);
    return r;
}
