#include "collectors/gpu/nvml.h"

#include <assert.h>
#include <dlfcn.h>
#include <string.h>

#include "core/resource/resource.h"

#define LIBRARY "libnvidia-ml.so.1"
#define AT(member) offsetof(struct nvml, member)

/* The lists of versions 2 and 3 have one layout. Version 2 is for older drivers. */
static const struct symbol {
    size_t offset;
    bool needed;
    const char *name, *older_name;
} symbols[] = {
    {AT(init), true, "nvmlInit_v2"},
    {AT(describe), true, "nvmlErrorString"},
    {AT(count_devices), true, "nvmlDeviceGetCount_v2"},
    {AT(find_device), true, "nvmlDeviceGetHandleByIndex_v2"},
    {AT(list_compute), true, "nvmlDeviceGetComputeRunningProcesses_v3",
     "nvmlDeviceGetComputeRunningProcesses_v2"},
    {AT(list_graphics), false, "nvmlDeviceGetGraphicsRunningProcesses_v3",
     "nvmlDeviceGetGraphicsRunningProcesses_v2"},
    {AT(list_mps), false, "nvmlDeviceGetMPSComputeRunningProcesses_v3",
     "nvmlDeviceGetMPSComputeRunningProcesses_v2"},
    {AT(read_memory), false, "nvmlDeviceGetMemoryInfo"},
    {AT(read_samples), false, "nvmlDeviceGetProcessUtilization"},
    {AT(count_slices), false, "nvmlDeviceGetMaxMigDeviceCount"},
    {AT(find_slice), false, "nvmlDeviceGetMigDeviceHandleByIndex"},
};

static int load(struct nvml *nvml, struct error *error) {
    void *handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return error_set(error, -ENOENT, "%s", dlerror());
    FOREACH (symbol, symbols, ELEMENTSOF(symbols)) {
        void *function = dlsym(handle, symbol->name);
        if (!function && symbol->older_name)
            function = dlsym(handle, symbol->older_name);
        if (!function && symbol->needed)
            return error_set(error, -ENOSYS, LIBRARY " lacks %s; install a newer NVIDIA driver",
                             symbol->name);
        memcpy((char *)nvml + symbol->offset, &function, sizeof(function));
    }
    return 0;
}

int nvml_open(const struct nvml **ret, unsigned *ret_device_count, struct error *error) {
    assert(ret && ret_device_count);
    static struct nvml nvml;
    static bool started;
    int r = started ? 0 : load(&nvml, error);
    if (r < 0)
        return r;
    int status = started ? NVML_OK : nvml.init();
    started = status == NVML_OK;
    if (started)
        status = nvml.count_devices(ret_device_count);
    if (status == NVML_NO_DRIVER)
        return error_set(error, -ENODEV, "the NVIDIA driver is not loaded, or its devices cannot be opened");
    if (status == NVML_NO_GPUS || (status == NVML_OK && *ret_device_count == 0))
        return error_set(error, -ENODEV, "the NVIDIA driver has no GPU");
    if (status != NVML_OK)
        return error_set(error, -EIO, "NVML does not start: %s; see whether nvidia-smi works for this user",
                         nvml.describe(status));
    *ret_device_count = MIN(*ret_device_count, RESOURCE_INSTANCES_MAX);
    *ret = &nvml;
    return 0;
}
