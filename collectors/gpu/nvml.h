/* The part of NVIDIA's management library that we call. It comes with the driver, so it is declared here and
 * loaded at run time. tests/gpu/stand_in.c checks these declarations against NVIDIA's header.
 *
 * Any call can block for seconds. Only one thread at a time may use this file. */
#pragma once

#include "core/base/error.h"

enum nvml_status {
    NVML_OK = 0,
    NVML_UNSUPPORTED = 3,
    NVML_FORBIDDEN = 4,
    NVML_NONE_FOUND = 6,
    NVML_TOO_SMALL = 7,
    NVML_NO_DRIVER = 9,
    NVML_NO_GPUS = 28,
};

/* In place of a process's memory. */
#define NVML_UNKNOWN_BYTES UINT64_MAX

struct nvml_device;

struct nvml_memory {
    uint64_t total_bytes, free_bytes, used_bytes;
};

struct nvml_process {
    unsigned pid;
    uint64_t memory_bytes;
    unsigned gpu_instance, compute_instance;
};

/* The mean over the time that was asked about. */
struct nvml_sample {
    unsigned pid;
    uint64_t time_us; /* by the wall clock */
    unsigned busy_percent, memory_percent, encoder_percent, decoder_percent;
};

typedef int nvml_list_function(struct nvml_device *device, unsigned *count, struct nvml_process *processes);

/* Each returns an nvml_status. */
struct nvml {
    int (*init)(void);
    const char *(*describe)(int status);
    int (*count_devices)(unsigned *ret);
    int (*find_device)(unsigned index, struct nvml_device **ret);
    nvml_list_function *list_compute;

    /* These are NULL in a driver that lacks them. */
    nvml_list_function *list_graphics, *list_mps;
    int (*read_memory)(struct nvml_device *device, struct nvml_memory *ret);
    int (*read_samples)(struct nvml_device *device, struct nvml_sample *samples, unsigned *count,
                        uint64_t after_us);
    int (*count_slices)(struct nvml_device *device, unsigned *ret);
    int (*find_slice)(struct nvml_device *device, unsigned index, struct nvml_device **ret);
};

/* Loads and starts the library, unless an earlier call has, and counts the GPUs. Returns -ENOENT if the host
 * has no such library, -ENODEV if it has no GPU or no driver, and another error if the driver fails. */
int nvml_open(const struct nvml **ret, unsigned *ret_device_count, struct error *error);
