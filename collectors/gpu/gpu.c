/* What a worker's processes hold and use of NVIDIA GPUs. */
#include <stdio.h>

#include "collectors/collector.h"
#include "collectors/gpu/poller.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/model/key.h"
#include "kernel/procfs/pid_list.h"

#define LAST_READING_WAIT_NS (100 * NS_PER_MS)

#define MEMORY_REASON "the driver does not say how much GPU memory a process holds"

/* One GPU that the tree has used. */
struct use {
    unsigned gpu;
    int64_t held_ns, busy_ns, peak_bytes;
    bool memory_known, busy_known; /* at some reading */
    const char *busy_unknown;

    /* At the latest reading. */
    bool held, memory_partial;
    int64_t memory_bytes; /* -1 if it is not known */
    int64_t new_busy_ns;
};

struct gpu {
    struct use *items;
    size_t count, capacity;
    struct pid_list users; /* at the latest reading. One that has exited since may be in the next. */
    int64_t read_ns;       /* the time of that reading */
    double byte_seconds;
};

static int gpu_open(UNUSED const struct collector_context *context, void **ret_state,
                    UNUSED struct error *error) {
    *ret_state = NEW(struct gpu);
    return 0;
}

static struct use *find_use(struct gpu *gpu, unsigned index) {
    FOREACH (use, gpu->items, gpu->count)
        if (use->gpu == index)
            return use;
    APPEND(gpu, (struct use){index});
    return &gpu->items[gpu->count - 1];
}

static void add_process(struct gpu *gpu, const struct gpu_reading *reading, pid_t pid) {
    const struct gpu_user *user = gpu_reading_find(reading, pid);
    for (; user && user < reading->items + reading->count && user->pid == pid; user++) {
        struct use *use = find_use(gpu, user->gpu);
        use->held = true;
        use->new_busy_ns += user->busy_ns;
        use->memory_partial |= user->listed && user->memory_bytes < 0;
        use->memory_known |= user->memory_bytes >= 0;
        use->memory_bytes = saturating_add(use->memory_bytes, MAX(user->memory_bytes, 0));
    }
}

static void add_time(struct gpu *gpu, struct use *use, const struct gpu_device *device, int64_t span_ns) {
    if (device->failed || (use->memory_partial && use->memory_bytes == 0))
        use->memory_bytes = -1;
    if (!use->held)
        return;
    use->held_ns += span_ns;
    use->peak_bytes = MAX(use->peak_bytes, use->memory_bytes);
    gpu->byte_seconds += (double)MAX(use->memory_bytes, 0) * (double)span_ns / NS_PER_S;
    use->busy_known |= !device->busy_unknown;
    use->busy_unknown = device->busy_unknown ?: use->busy_unknown;
    /* Processes that share a GPU take turns on it, and a window can begin before the tree had the GPU. */
    use->busy_ns = MIN(use->busy_ns + MIN(use->new_busy_ns, device->window_ns), use->held_ns);
}

static void take_reading(struct gpu *gpu, const struct snapshot *snapshot,
                         const struct gpu_reading *reading) {
    FOREACH (use, gpu->items, gpu->count) {
        use->held = use->memory_partial = false;
        use->memory_bytes = use->new_busy_ns = 0;
    }
    CLEANUP(pid_list_done) struct pid_list before = TAKE_VALUE(gpu->users, (struct pid_list){0});
    FOREACH (process, snapshot->processes, reading->count > 0 ? snapshot->count : 0)
        if (gpu_reading_find(reading, (*process)->pid))
            APPEND(&gpu->users, (*process)->pid);
    FOREACH (pid, gpu->users.items, gpu->users.count)
        add_process(gpu, reading, *pid);
    FOREACH (pid, before.items, before.count)
        if (!pid_list_contains(&gpu->users, *pid))
            add_process(gpu, reading, *pid);

    int64_t span_ns = MAX(MIN(reading->span_ns, reading->time_ns - snapshot->began_ns), 0);
    static const struct gpu_device gone = {.failed = true};
    FOREACH (use, gpu->items, gpu->count)
        add_time(gpu, use, use->gpu < reading->device_count ? &reading->devices[use->gpu] : &gone, span_ns);
    gpu->read_ns = reading->time_ns;
}

/* For the caller to free. */
static char *key_of(const char *name, const struct use *use) {
    char index[16];
    snprintf(index, sizeof(index), "%u", use->gpu);
    return key_build(name, "gpu", index, NULL);
}

/* `gap` says why the GPU's present state is not known, or is NULL. */
static void emit_use(const struct use *use, const char *gap, struct emitter *out) {
    CLEANUP_FREE char *memory = key_of("gpu_memory_bytes", use), *peak = key_of("gpu_memory_peak_bytes", use),
                      *busy = key_of("gpu_busy_ns", use), *held = key_of("gpu_held_ns", use);
    emit_total(out, held, use->held_ns);
    if (use->busy_known)
        emit_total(out, busy, use->busy_ns);
    if (use->busy_unknown)
        (use->busy_known ? out->approximate : out->unavailable)(out, busy, use->busy_unknown);
    if (use->memory_known)
        out->peak(out, peak, value_integer(use->peak_bytes));
    if (use->memory_known && use->memory_bytes >= 0 && !gap)
        out->gauge(out, memory, value_integer(use->memory_bytes));
    else if (!gap)
        out->unavailable(out, memory, MEMORY_REASON);

    const char *memory_gap = gap ?: use->memory_partial ? MEMORY_REASON : NULL;
    if (memory_gap && use->memory_known) {
        out->approximate(out, peak, memory_gap);
        out->approximate(out, "gpu_memory_byte_seconds", memory_gap);
    }
    if (use->memory_partial && use->memory_bytes > 0)
        out->approximate(out, memory, MEMORY_REASON);
    if (gap)
        out->approximate(out, held, gap);
    if (gap && use->busy_known)
        out->approximate(out, busy, gap);
}

static void emit(const struct gpu *gpu, const struct gpu_reading *reading, const char *delay,
                 struct emitter *out) {
    const char *trouble = delay ?: *reading->trouble.text ? reading->trouble.text : NULL;
    out->unavailable(out, "gpu", trouble);
    out->unavailable(out, "gpu_memory_bytes", gpu->count == 0 && !trouble ? REASON_NO_GPU_USED : NULL);
    bool memory_known = false;
    FOREACH (use, gpu->items, gpu->count) {
        bool failed = use->gpu >= reading->device_count || reading->devices[use->gpu].failed;
        emit_use(use, delay ?: failed ? trouble ?: "the GPU has gone" : NULL, out);
        memory_known |= use->memory_known;
    }
    if (memory_known)
        emit_total(out, "gpu_memory_byte_seconds", value_to_integer(value_real(gpu->byte_seconds)));
}

static int gpu_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                      UNUSED struct error *error) {
    struct gpu *gpu = state;
    const struct gpu_reading *reading = gpu_poller_latest();
    if (reading->time_ns > gpu->read_ns)
        take_reading(gpu, snapshot, reading);
    const struct gpu_reading *last = snapshot->final && gpu->users.count > 0
                                         ? gpu_poller_await(snapshot->now_ns + LAST_READING_WAIT_NS)
                                         : NULL;
    if (last)
        take_reading(gpu, snapshot, last);
    emit(gpu, last ?: reading, gpu_poller_delay(), out);
    return gpu->users.count > 0 ? 0 : COLLECTOR_IDLE;
}

static void gpu_close(void *state) {
    struct gpu *gpu = state;
    pid_list_done(&gpu->users);
    free(gpu->items);
    free(gpu);
}

const struct collector collector_gpu = {
    .name = "gpu",
    .help = "memory and busy time on NVIDIA GPUs, where the driver is installed",
    .series = (const char *const[]){"gpu_memory_bytes", "gpu_memory_peak_bytes", "gpu_memory_byte_seconds",
                                    "gpu_busy_ns", "gpu_held_ns", NULL},
    .open = gpu_open,
    .read_host = gpu_poller_advance,
    .sample = gpu_sample,
    .close = gpu_close,
};
