#include "collectors/gpu/poller.h"

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "core/base/text.h"

/* Starting the library wakes the GPUs, which a command that ends sooner than this has hardly used. */
#define FIRST_WAIT_NS (250 * NS_PER_MS)

/* A reading is followed by a pause this many times as long as the CPU time that it took, within bounds. */
#define PAUSE_FACTOR 100
#define PAUSE_MIN_NS (100 * NS_PER_MS)
#define PAUSE_MAX_NS (5 * NS_PER_S)

/* A driver may be loaded or mended while `watch` runs. */
#define RETRY_NS (60 * NS_PER_S)

#define STUCK_NS (3 * NS_PER_S)

static struct {
    struct gpu_reading latest;
    struct offload *offload;
    struct gpu_reading *next; /* belongs to `offload` */
    int64_t started_ns, due_ns;
    _Atomic bool begun; /* it has a thread; a limit on threads is not the driver's fault */
    bool stuck;
} poller;

static void take(void *reading) {
    poller.begun = true;
    gpu_reading_take(reading);
}

static bool have_same_users(const struct gpu_reading *a, const struct gpu_reading *b) {
    bool same = a->count == b->count && text_equal(a->trouble.text, b->trouble.text);
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].pid == b->items[i].pid;
    return same;
}

static int64_t next_due_ns(const struct gpu_reading *reading) {
    if (reading->status == -ENOENT)
        return INT64_MAX;
    if (reading->status < 0)
        return reading->time_ns + RETRY_NS;
    return poller.started_ns + MIN(MAX(reading->cost_ns * PAUSE_FACTOR, PAUSE_MIN_NS), PAUSE_MAX_NS);
}

bool gpu_poller_advance(void) {
    if (poller.due_ns == INT64_MAX)
        return false;
    int64_t now_ns = clock_monotonic_ns();
    poller.due_ns = poller.due_ns ?: now_ns + FIRST_WAIT_NS;
    bool changed = false;
    if (poller.offload && offload_wait(poller.offload, 0)) {
        changed = !have_same_users(&poller.latest, poller.next);
        gpu_reading_done(&poller.latest);
        poller.latest = *poller.next;
        offload_release(TAKE_POINTER(poller.offload));
        poller.due_ns = next_due_ns(&poller.latest);
    }
    if (!poller.offload && now_ns >= poller.due_ns) {
        poller.begun = false;
        poller.next = NEW(struct gpu_reading);
        poller.offload = offload_start(take, free, poller.next);
        poller.started_ns = now_ns;
    }
    bool stuck = poller.offload && poller.begun && now_ns - poller.started_ns >= STUCK_NS;
    return TAKE_VALUE(poller.stuck, stuck) != stuck || changed;
}

const struct gpu_reading *gpu_poller_latest(void) {
    return &poller.latest;
}

const struct gpu_reading *gpu_poller_await(int64_t deadline_ns) {
    return poller.offload && offload_wait(poller.offload, deadline_ns) ? poller.next : NULL;
}

const char *gpu_poller_delay(void) {
    return poller.stuck ? "the NVIDIA driver did not answer for over 3 s; see whether nvidia-smi does" : NULL;
}
