#include "kernel/bpf/tracer.h"

#include <assert.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "core/base/alloc.h"
#include "core/base/cleanup.h"
#include "kernel/bpf/loader.h"

_Static_assert(TRACED_USAGE_FIELDS == USAGE_FIELDS, "the kernel programs fill in struct usage");

/* A high-water mark up to this is reported even if it may be that of the program before an exec. */
#define SMALL_PROGRAM_BYTES (8 << 20)

LOADER_EMBED(lifecycle);

enum {
    MARKS,
    MISSED,
    SLOTS,
    EVENTS,
    SWEEP,
    ON_FREE,
    ON_EXIT,
    ON_EXEC,
    ON_BIRTH,
    HANDLES
};

struct tracer {
    struct loader_handle handles[HANDLES];
    uint32_t last_slot;
    uint64_t missed;               /* events, on the whole host, as of the last sweep or new slot */
    uint32_t last_slot_at_failure; /* when a sweep or a mark last failed */
};

int tracer_open(struct tracer **ret, struct error *error) {
    assert(ret);
    struct tracer tracer = {{
        [MARKS] = {"marks", -1},
        [MISSED] = {"missed", -1},
        [SLOTS] = {"slots", -1},
        [EVENTS] = {"events", -1},
        [SWEEP] = {"sweep", -1},
        [ON_FREE] = {"on_free", -1},
        [ON_EXIT] = {"on_exit", -1},
        [ON_EXEC] = {"on_exec", -1},
        [ON_BIRTH] = {"on_birth", -1},
    }};
    int r = loader_load(lifecycle_object, (size_t)(lifecycle_object_end - lifecycle_object), tracer.handles,
                        HANDLES, error);
    if (r < 0)
        return r;
    *ret = NEW(struct tracer);
    **ret = tracer;
    return 0;
}

void tracer_close(struct tracer *tracer) {
    if (!tracer)
        return;
    loader_close(tracer->handles, HANDLES);
    free(tracer);
}

int tracer_marks_fd(const struct tracer *tracer) {
    assert(tracer);
    return tracer->handles[MARKS].fd;
}

int tracer_missed_fd(const struct tracer *tracer) {
    assert(tracer);
    return tracer->handles[MISSED].fd;
}

static void count_missed(struct tracer *tracer) {
    uint64_t refused = 0;
    loader_map_call(BPF_MAP_LOOKUP_ELEM, tracer->handles[MISSED].fd, &(uint32_t){0}, &refused);
    tracer->missed = refused + loader_skipped_events(tracer->handles, HANDLES);
}

uint32_t tracer_add_slot(struct tracer *tracer) {
    assert(tracer);
    uint32_t slot = ++tracer->last_slot;
    count_missed(tracer);
    struct traced_totals totals = {.missed_before = tracer->missed};
    return loader_map_call(BPF_MAP_UPDATE_ELEM, tracer->handles[SLOTS].fd, &slot, &totals) < 0 ? 0 : slot;
}

void tracer_remove_slot(struct tracer *tracer, uint32_t slot) {
    assert(tracer);
    loader_map_call(BPF_MAP_DELETE_ELEM, tracer->handles[SLOTS].fd, &slot, NULL);
}

/* The map of marks is keyed by a pidfd. */
static int mark_call(struct tracer *tracer, int command, pid_t pid, struct mark *mark) {
    CLEANUP_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return pidfd < 0 ? -errno : loader_map_call(command, tracer->handles[MARKS].fd, &pidfd, mark);
}

uint32_t tracer_slot_of(struct tracer *tracer, pid_t pid) {
    assert(tracer);
    struct mark mark = {0};
    return mark_call(tracer, BPF_MAP_LOOKUP_ELEM, pid, &mark) < 0 ? 0 : mark.slot;
}

int tracer_mark(struct tracer *tracer, pid_t pid, uint32_t slot, unsigned flags,
                int64_t old_high_water_bytes) {
    assert(tracer);
    struct mark present = {0};
    if (mark_call(tracer, BPF_MAP_LOOKUP_ELEM, pid, &present) == 0 && present.slot == slot &&
        (present.muted ? present.fenced : present.ready))
        return 0;
    struct mark mark = {.slot = slot,
                        .from_start = (flags & MARK_FROM_START) != 0,
                        .fenced = (flags & MARK_FENCED) != 0,
                        .old_high_water_pages = (__u64)(old_high_water_bytes / getpagesize())};
    int r = mark_call(tracer, BPF_MAP_UPDATE_ELEM, pid, &mark);
    if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
        tracer->last_slot_at_failure = tracer->last_slot;
    return r < 0 ? r : 1;
}

void tracer_mute(struct tracer *tracer, pid_t pid) {
    assert(tracer);
    struct mark mark = {0};
    if (mark_call(tracer, BPF_MAP_LOOKUP_ELEM, pid, &mark) < 0)
        return;
    mark.muted = 1;
    mark_call(tracer, BPF_MAP_UPDATE_ELEM, pid, &mark);
}

int tracer_sweep(struct tracer *tracer) {
    assert(tracer);
    int r = loader_iterate(tracer->handles[SWEEP].fd);
    if (r < 0)
        tracer->last_slot_at_failure = tracer->last_slot;
    count_missed(tracer);
    return r;
}

int tracer_sweep_process(struct tracer *tracer, pid_t pid) {
    return loader_iterate_process(tracer->handles[SWEEP].program_fd, pid);
}

static struct process_event convert_event(const struct traced_event *traced) {
    static const enum process_event_kind kinds[] = {
        [TRACED_FORK] = PROCESS_FORKED,
        [TRACED_EXEC] = PROCESS_EXECUTED,
        [TRACED_EXIT] = PROCESS_EXITED,
        [TRACED_END] = PROCESS_ENDED,
    };
    struct process_event event = {kinds[traced->kind], (pid_t)traced->pid, .slot = traced->slot,
                                  .time_ns = (int64_t)traced->time_ns};
    if (event.kind == PROCESS_FORKED) {
        event.parent = traced->parent_or_status;
    } else if (event.kind == PROCESS_EXECUTED) {
        memcpy(event.name, traced->name, sizeof(event.name) - 1);
    } else {
        int64_t peak_bytes = (int64_t)traced->high_water_pages * getpagesize();
        bool own =
            traced->high_water_pages > traced->exec_high_water_pages || peak_bytes <= SMALL_PROGRAM_BYTES;
        event.status = traced->parent_or_status;
        event.cpu_ns = (int64_t)traced->cpu_ns;
        event.read_bytes = (int64_t)traced->read_bytes;
        event.write_bytes = (int64_t)traced->write_bytes;
        event.rss_peak_bytes = own ? peak_bytes : 0;
    }
    return event;
}

void tracer_take_events(struct tracer *tracer, struct process_events *into) {
    assert(tracer && into);
    struct traced_event traced;
    for (int left = TRACER_EVENTS_MAX;
         left > 0 &&
         loader_map_call(BPF_MAP_LOOKUP_AND_DELETE_ELEM, tracer->handles[EVENTS].fd, NULL, &traced) == 0;
         left--)
        APPEND(into, convert_event(&traced));
}

static const char *gap_of(const struct tracer *tracer, uint32_t slot, const struct traced_totals *totals) {
    if (totals->lost_tasks > 0)
        return "the kernel refused to mark a task for the tracer, so this is a lower bound; the agent or the "
               "host "
               "may be short of memory";
    if (slot <= tracer->last_slot_at_failure)
        return "the agent could not update the kernel tracer, so this may be short; it ran out of open files "
               "or "
               "of memory";
    if (tracer->missed > totals->missed_before)
        return "the kernel withheld events from the tracer while it was busy, so this may be short";
    return NULL;
}

int tracer_read(struct tracer *tracer, uint32_t slot, struct traced *ret) {
    assert(tracer);
    assert(ret);
    struct traced_totals totals = {0};
    int r = loader_map_call(BPF_MAP_LOOKUP_ELEM, tracer->handles[SLOTS].fd, &slot, &totals);
    if (r < 0) {
        ret->gap = "the kernel tracer's totals could not be read, so this is out of date";
        return r;
    }
    *ret = (struct traced){
        .gap = gap_of(tracer, slot, &totals),
        .cpu_wait_ns = (int64_t)totals.of[TRACED_WAIT_NS],
        .high_water_bytes = (int64_t)totals.high_water_pages * getpagesize(),
        .fenced_off = totals.fenced_off,
        .events_lost = totals.lost_events > 0,
        .running_tasks = totals.running_tasks,
        .open_tasks = totals.open_tasks,
    };
    for (int field = 0; field < USAGE_FIELDS; field++)
        ret->usage.of[field] = (int64_t)totals.of[field];
    for (int field = 0; field < TRAFFIC_FIELDS; field++)
        ret->unmarked.of[field] = (int64_t)totals.unmarked[USAGE_FIRST_IO + field];
    return 0;
}
