#include "collectors/gpu/reading.h"

#include <assert.h>

#include "collectors/gpu/nvml.h"
#include "collectors/gpu/pid_space.h"
#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/resource/resource.h"

/* A list can grow between the call that asks for its size and the next. */
#define LIST_TRIES 4
#define LIST_SLACK 16
#define LIST_MAX 100000
#define SLICES_MAX 64

/* A driver samples at least once a second, and says nothing of a process that was idle. So no sample means
 * "idle" only after this long. Until then the window stays open, and the next sample covers all of it. */
#define WINDOW_QUIET_NS (2 * NS_PER_S)

/* What one reading leaves for the next. */
static struct {
    int64_t time_ns;
    int64_t opened_ns[RESOURCE_INSTANCES_MAX]; /* each GPU's window; 0 while it has no user */
    bool pids_are_local;
} last;

static struct gpu_user *find_user(struct gpu_reading *reading, size_t first, unsigned gpu, unsigned pid) {
    for (size_t i = first; i < reading->count; i++)
        if (reading->items[i].pid == (pid_t)pid)
            return &reading->items[i];
    APPEND(reading, (struct gpu_user){(pid_t)pid, gpu, .memory_bytes = -1});
    return &reading->items[reading->count - 1];
}

/* The part of a reading that is about one GPU. */
struct device_reader {
    const struct nvml *nvml;
    struct gpu_reading *reading;
    unsigned gpu;
    size_t first; /* its first user */
};

static int add_list(const struct device_reader *reader, struct nvml_device *device,
                    nvml_list_function *list) {
    CLEANUP_FREE struct nvml_process *processes = NULL;
    unsigned count = 0, room = 0;
    int status = list ? NVML_TOO_SMALL : NVML_UNSUPPORTED;
    for (int i = 0; i < LIST_TRIES && status == NVML_TOO_SMALL && count <= LIST_MAX; i++) {
        room = count += LIST_SLACK;
        processes = xreallocarray(processes, room, sizeof(*processes));
        status = list(device, &count, processes);
    }
    FOREACH (process, processes, status == NVML_OK ? MIN(count, room) : 0) {
        struct gpu_user *user = find_user(reader->reading, reader->first, reader->gpu, process->pid);
        user->listed = true;
        /* A process that both computes and draws is in two lists, with all of its memory in each. */
        if (process->memory_bytes != NVML_UNKNOWN_BYTES)
            user->memory_bytes = MAX(user->memory_bytes, (int64_t)MIN(process->memory_bytes, INT64_MAX));
    }
    return status;
}

/* Most GPUs offer only some of the lists. */
static int add_lists(const struct device_reader *reader, struct nvml_device *device) {
    int status = add_list(reader, device, reader->nvml->list_compute);
    if (status == NVML_OK) {
        add_list(reader, device, reader->nvml->list_graphics);
        add_list(reader, device, reader->nvml->list_mps);
    }
    return status;
}

/* Under MIG, an ordinary user may ask only about the slices of a GPU. Returns whether any has answered. */
static bool add_slices(const struct device_reader *reader, struct nvml_device *device) {
    const struct nvml *nvml = reader->nvml;
    unsigned count;
    if (!nvml->count_slices || !nvml->find_slice || nvml->count_slices(device, &count) != NVML_OK)
        return false;
    bool answered = false;
    for (unsigned i = 0; i < MIN(count, SLICES_MAX); i++) {
        struct nvml_device *slice;
        answered |= nvml->find_slice(device, i, &slice) == NVML_OK && add_lists(reader, slice) == NVML_OK;
    }
    return answered;
}

/* Drivers have been seen to pad the array with zeros, to repeat old samples, and to give absurd ones. */
static bool is_sound(const struct nvml_sample *sample, uint64_t after_us) {
    return sample->pid != 0 && sample->time_us > after_us && sample->busy_percent <= 100;
}

/* Returns NVML_NONE_FOUND if no sample is sound. A process that has several gets their mean. */
static int add_samples(const struct device_reader *reader, struct nvml_device *device, int64_t window_ns) {
    /* The wall clock may have stepped, so the window's start is counted back from the present. */
    uint64_t after_us = (uint64_t)((clock_read_ns(CLOCK_REALTIME) - window_ns) / NS_PER_US);
    CLEANUP_FREE struct nvml_sample *samples = NULL;
    unsigned count = 0, room = 0;
    int status = reader->nvml->read_samples ? NVML_TOO_SMALL : NVML_UNSUPPORTED;
    for (int i = 0; i < LIST_TRIES && status == NVML_TOO_SMALL && count <= LIST_MAX; i++) {
        free(samples);
        room = count += LIST_SLACK;
        samples = xcalloc(room, sizeof(*samples));
        status = reader->nvml->read_samples(device, samples, &count, after_us);
    }
    if (status != NVML_OK)
        return status;

    status = NVML_NONE_FOUND;
    count = MIN(count, room);
    FOREACH (sample, samples, count) {
        if (!is_sound(sample, after_us))
            continue;
        int64_t peers = 1;
        FOREACH (other, samples, count)
            peers += other != sample && other->pid == sample->pid && is_sound(other, after_us);
        find_user(reader->reading, reader->first, reader->gpu, sample->pid)->busy_ns +=
            window_ns / 100 * sample->busy_percent / peers;
        status = NVML_OK;
    }
    return status;
}

static void read_busy(const struct device_reader *reader, struct nvml_device *handle) {
    struct gpu_reading *reading = reader->reading;
    struct gpu_device *device = &reading->devices[reader->gpu];
    int64_t *opened_ns = &last.opened_ns[reader->gpu];
    bool used = reading->count > reader->first;
    if (!used && *opened_ns == 0)
        return;
    int64_t now_ns = clock_monotonic_ns();
    *opened_ns = *opened_ns ?: last.time_ns ?: now_ns;
    int64_t window_ns = now_ns - *opened_ns;
    int status = add_samples(reader, handle, window_ns);
    if (status == NVML_NONE_FOUND && used && window_ns < WINDOW_QUIET_NS)
        return;
    *opened_ns = used ? now_ns : 0;
    device->window_ns = window_ns;
    if (status == NVML_UNSUPPORTED)
        device->busy_unknown = "the driver does not measure each process's use of this GPU, as under MIG";
    else if (status != NVML_OK && status != NVML_NONE_FOUND)
        device->busy_unknown = "the driver failed to give its samples; see whether `nvidia-smi pmon` works";
}

static void read_device(const struct nvml *nvml, unsigned gpu, struct gpu_reading *reading) {
    const struct device_reader reader = {nvml, reading, gpu, reading->count};
    struct nvml_device *device;
    int status = nvml->find_device(gpu, &device);
    if (status == NVML_FORBIDDEN)
        return; /* a scheduler has given it to another job */
    if (status == NVML_OK) {
        status = add_lists(&reader, device);
        if ((status == NVML_FORBIDDEN || status == NVML_UNSUPPORTED) && add_slices(&reader, device))
            status = NVML_OK;
    }
    if (status == NVML_OK) {
        read_busy(&reader, device);
        return;
    }
    reading->devices[gpu].failed = true;
    last.opened_ns[gpu] = 0;
    error_format(&reading->trouble, 0,
                 "the processes on GPU %u cannot be listed: %s; see what nvidia-smi says", gpu,
                 nvml->describe(status));
}

static int compare_users(const void *left, const void *right) {
    const struct gpu_user *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid) ?: (int)a->gpu - (int)b->gpu;
}

/* If the PIDs are not those of our namespace, a match with a worker's would be chance. A driver that has once
 * given only local ones is trusted from then on, since a process that is exiting would fail the test. */
static void drop_foreign_users(struct gpu_reading *reading) {
    bool foreign = false, any = false;
    FOREACH (user, reading->items, last.pids_are_local ? 0 : reading->count) {
        any |= user->listed;
        foreign = foreign || (user->listed && !gpu_pid_is_local(user->pid));
    }
    last.pids_are_local |= any && !foreign;
    if (last.pids_are_local)
        return;
    reading->count = 0;
    if (!foreign)
        return;
    FOREACH (device, reading->devices, reading->device_count)
        device->failed = true;
    error_format(&reading->trouble, 0,
                 "the driver names processes by their PIDs on the host, and the agent is in a PID namespace; "
                 "share the host's (--pid=host, or hostPID), or run `watch` on the host");
}

void gpu_reading_take(struct gpu_reading *ret) {
    assert(ret);
    const struct nvml *nvml;
    unsigned count;
    struct error error;
    ret->status = nvml_open(&nvml, &count, &error);
    if (ret->status < 0 && ret->status != -ENOENT && ret->status != -ENODEV)
        ret->trouble = error;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (ret->status == 0) {
        ret->devices = xcalloc(ret->device_count = count, sizeof(*ret->devices));
        for (unsigned gpu = 0; gpu < count; gpu++)
            read_device(nvml, gpu, ret);
        drop_foreign_users(ret);
    }
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(*ret->items), compare_users);
    ret->time_ns = clock_monotonic_ns();
    if (last.time_ns > 0) {
        ret->span_ns = ret->time_ns - last.time_ns;
        ret->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    }
    last.time_ns = ret->status == 0 ? ret->time_ns : 0;
}

void gpu_reading_done(struct gpu_reading *reading) {
    assert(reading);
    free(reading->items);
    free(reading->devices);
    *reading = (struct gpu_reading){0};
}

static int compare_pids(const void *left, const void *right) {
    const struct gpu_user *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

const struct gpu_user *gpu_reading_find(const struct gpu_reading *reading, pid_t pid) {
    assert(reading);
    if (reading->count == 0)
        return NULL;
    const struct gpu_user *user =
        bsearch(&(struct gpu_user){pid}, reading->items, reading->count, sizeof(*user), compare_pids);
    while (user && user > reading->items && user[-1].pid == pid)
        user--;
    return user;
}
