/* A stand-in for libnvidia-ml.so.1, compiled on NVIDIA's own header. Each call reads the file that
 * NVML_STAND_IN names, whose lines are:
 *
 *   gpus COUNT
 *   compute|graphics|mps GPU PID BYTES    a process in that list; -1 bytes are "not available"
 *   busy GPU PID PERCENT                  a sample
 *   mig GPU 1                             its processes are on its second slice
 *   fail CALL GPU STATUS                  the call returns that; a GPU of -1 is any
 *   block CALL GPU                        the call does not return while this line is there
 *
 * The calls are init, count, handle, memory, compute, graphics, mps and busy. With -DOLD_DRIVER it has only
 * version 2 of one list. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/gpu/nvml.h"
#include "core/base/clock.h"

#define SAME_MEMBER(theirs, their_member, ours, our_member) \
    _Static_assert(sizeof(theirs) == sizeof(struct ours) && \
                       offsetof(theirs, their_member) == offsetof(struct ours, our_member) && \
                       sizeof((theirs){0}.their_member) == sizeof((struct ours){0}.our_member), \
                   #theirs "." #their_member)
#define SAME_VALUE(theirs, ours) _Static_assert((uint64_t)(theirs) == (uint64_t)(ours), #theirs)

SAME_MEMBER(nvmlMemory_t, total, nvml_memory, total_bytes);
SAME_MEMBER(nvmlProcessInfo_t, pid, nvml_process, pid);
SAME_MEMBER(nvmlProcessInfo_t, usedGpuMemory, nvml_process, memory_bytes);
SAME_MEMBER(nvmlProcessInfo_v2_t, usedGpuMemory, nvml_process, memory_bytes);
SAME_MEMBER(nvmlProcessUtilizationSample_t, pid, nvml_sample, pid);
SAME_MEMBER(nvmlProcessUtilizationSample_t, timeStamp, nvml_sample, time_us);
SAME_MEMBER(nvmlProcessUtilizationSample_t, smUtil, nvml_sample, busy_percent);
SAME_VALUE(NVML_SUCCESS, NVML_OK);
SAME_VALUE(NVML_ERROR_NOT_SUPPORTED, NVML_UNSUPPORTED);
SAME_VALUE(NVML_ERROR_NO_PERMISSION, NVML_FORBIDDEN);
SAME_VALUE(NVML_ERROR_NOT_FOUND, NVML_NONE_FOUND);
SAME_VALUE(NVML_ERROR_INSUFFICIENT_SIZE, NVML_TOO_SMALL);
SAME_VALUE(NVML_ERROR_DRIVER_NOT_LOADED, NVML_NO_DRIVER);
SAME_VALUE(NVML_ERROR_GPU_NOT_FOUND, NVML_NO_GPUS);
SAME_VALUE(NVML_VALUE_NOT_AVAILABLE, NVML_UNKNOWN_BYTES);

#define GPUS_MAX 16
#define LINES_MAX 256
#define GPU_BYTES (16ULL << 30)

/* A real driver samples a few times a second, so a question about a shorter time may find nothing. */
#define SAMPLE_PERIOD_US 166000

/* A GPU's handle points to its first byte, and its slice's to the second. */
static char handles[GPUS_MAX][2];
static bool started;

struct lines {
    long long numbers[LINES_MAX][3];
    unsigned count;
};

/* The lines that start with these words, and whose first number is `gpu` unless either is -1. */
static struct lines find(const char *verb, const char *call, long long gpu) {
    struct lines found = {0};
    char start[32], line[128];
    size_t length = (size_t)snprintf(start, sizeof(start), "%s%s%s ", verb, *call ? " " : "", call);
    FILE *file = fopen(getenv("NVML_STAND_IN") ?: "", "re");
    while (file && found.count < LINES_MAX && fgets(line, sizeof(line), file)) {
        if (strncmp(line, start, length) != 0)
            continue;
        long long *numbers = found.numbers[found.count];
        char *rest = line + length;
        for (int i = 0; i < 3; i++)
            numbers[i] = strtoll(rest, &rest, 10);
        found.count += gpu < 0 || numbers[0] < 0 || numbers[0] == gpu;
    }
    if (file)
        fclose(file);
    return found;
}

static nvmlReturn_t enter(const char *call, long long gpu) {
    while (find("block", call, gpu).count > 0)
        usleep(20000);
    struct lines failures = find("fail", call, gpu);
    if (failures.count > 0)
        return (nvmlReturn_t)failures.numbers[0][1];
    return started || strcmp(call, "init") == 0 ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

static long long gpu_of(nvmlDevice_t device) {
    return ((char *)device - handles[0]) / 2;
}

static bool has_mig(nvmlDevice_t device) {
    return find("mig", "", gpu_of(device)).count > 0;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    static _Thread_local char text[32];
    snprintf(text, sizeof(text), "Error %d", result);
    return text;
}

nvmlReturn_t nvmlInit_v2(void) {
    nvmlReturn_t result = enter("init", -1);
    started |= result == NVML_SUCCESS;
    return result;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)find("gpus", "", -1).numbers[0][0];
    return enter("count", -1);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    if (index >= GPUS_MAX)
        return NVML_ERROR_INVALID_ARGUMENT;
    *device = (nvmlDevice_t)handles[index];
    return enter("handle", index);
}

static nvmlReturn_t list(const char *name, nvmlDevice_t device, unsigned *count,
                         nvmlProcessInfo_t *processes) {
    nvmlReturn_t result = enter(name, gpu_of(device));
    if (result != NVML_SUCCESS)
        return result;
    if (has_mig(device) && (char *)device == handles[gpu_of(device)])
        return NVML_ERROR_NO_PERMISSION;
    struct lines lines = find(name, "", gpu_of(device));
    bool fits = lines.count <= *count;
    *count = lines.count;
    for (unsigned i = 0; fits && i < lines.count; i++)
        processes[i] =
            (nvmlProcessInfo_t){(unsigned)lines.numbers[i][1], (unsigned long long)lines.numbers[i][2]};
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

#ifdef OLD_DRIVER

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *processes) {
    return list("compute", device, count, processes);
}

#else

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
    return list("compute", device, count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *processes) {
    return list("graphics", device, count, processes);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                        nvmlProcessInfo_t *processes) {
    return list("mps", device, count, processes);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    *memory = (nvmlMemory_t){.total = GPU_BYTES, .free = GPU_BYTES / 4, .used = GPU_BYTES / 4 * 3};
    return enter("memory", gpu_of(device));
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long after_us) {
    nvmlReturn_t result = has_mig(device) ? NVML_ERROR_NOT_SUPPORTED : enter("busy", gpu_of(device));
    if (result != NVML_SUCCESS)
        return result;
    struct lines lines = find("busy", "", gpu_of(device));
    unsigned long long time_us = (unsigned long long)(clock_read_ns(CLOCK_REALTIME) / NS_PER_US);
    time_us -= time_us % SAMPLE_PERIOD_US;
    if (lines.count == 0 || time_us <= after_us)
        return NVML_ERROR_NOT_FOUND;
    /* Real drivers ask for room for 100, however few they have. */
    bool fits = samples && *count >= MAX(lines.count, 100);
    *count = fits ? lines.count : MAX(lines.count, 100);
    for (unsigned i = 0; fits && i < lines.count; i++)
        samples[i] = (nvmlProcessUtilizationSample_t){.pid = (unsigned)lines.numbers[i][1],
                                                      .timeStamp = time_us,
                                                      .smUtil = (unsigned)lines.numbers[i][2]};
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
    *count = has_mig(device) ? 7 : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t *slice) {
    *slice = (nvmlDevice_t)&handles[gpu_of(device)][1];
    return index == 1 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

#endif
