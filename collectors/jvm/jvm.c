/* GC pauses and heap of every HotSpot JVM in the tree, from the counter file that each keeps anyway. */
#include <uthash.h>

#include "collectors/collector.h"
#include "collectors/jvm/hsperf.h"
#include "collectors/jvm/inspect.h"
#include "collectors/jvm/locate.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/offload.h"
#include "core/base/text.h"

/* A JVM maps its counter file before it starts its own threads, and has a dozen. So a process with fewer
 * than this is not looked at, and one look settles the matter until it gains threads. */
#define THREADS_MIN 5
#define LOOK_WAIT_NS (2 * NS_PER_MS)
#define LOOK_AGAIN_MIN_NS (200 * NS_PER_MS)

struct look {
    pid_t pid;
    int result; /* a descriptor, or a negative errno */
    struct error error;
};

struct candidate {
    struct process *process;
    struct offload *offload;
    struct look *look; /* belongs to `offload` */
    int threads_at_look;
    char name_at_look[16];
    int64_t next_look_ns, rest_ns;
    int fd;
    bool read;
    struct hsperf figures;
    char *trouble; /* why this JVM has no figures */
    UT_hash_handle hh;
};

struct jvms {
    struct candidate *candidates;
    bool measured;
    char *trouble; /* that of a JVM which has gone */
};

static void look_run(void *argument) {
    struct look *look = argument;
    look->result = jvm_open_counters(look->pid, &look->error);
}

static void look_free(void *argument) {
    struct look *look = argument;
    closep(&look->result);
    free(look);
}

static void look_start(struct candidate *candidate, int64_t now_ns) {
    candidate->look = NEW(struct look);
    *candidate->look = (struct look){candidate->process->pid, -ESRCH};
    candidate->offload = offload_start(look_run, look_free, candidate->look);
    candidate->threads_at_look = candidate->process->threads;
    memcpy(candidate->name_at_look, candidate->process->name, sizeof(candidate->name_at_look));
    candidate->next_look_ns = now_ns + candidate->rest_ns;
    candidate->rest_ns = MAX(candidate->rest_ns * 2, LOOK_AGAIN_MIN_NS);
}

static void look_collect(struct candidate *candidate, int64_t deadline_ns) {
    if (!candidate->offload || !offload_wait(candidate->offload, deadline_ns))
        return;
    int r = candidate->look->result;
    if (r >= 0)
        candidate->fd = TAKE_FD(candidate->look->result);
    xreplace(&candidate->trouble, jvm_has_failed(candidate->process, r) ? candidate->look->error.text : NULL);
    offload_release(TAKE_POINTER(candidate->offload));
}

static bool look_is_due(const struct candidate *candidate, int64_t now_ns) {
    if (candidate->fd >= 0 || candidate->offload)
        return false;
    return !text_equal(candidate->process->name, candidate->name_at_look) ||
           (candidate->process->threads > candidate->threads_at_look && now_ns >= candidate->next_look_ns);
}

static void counters_read(struct jvms *jvms, struct candidate *candidate, struct emitter *out) {
    static struct buffer file; /* shared by every JVM, since only the sampling thread comes here */
    struct hsperf figures;
    struct error error;
    buffer_truncate(&file, 0);
    int r =
        lseek(candidate->fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(candidate->fd, HSPERF_SIZE_MAX, &file);
    r = r < 0 ? error_set(&error, r, "cannot read a JVM's counter file: %m")
              : hsperf_parse(file.data, file.length, &figures, &error);
    /* A JVM counts a new entry before it fills it in, so one bad read after good ones means nothing. */
    xreplace(&candidate->trouble, r < 0 && r != -EAGAIN && !candidate->read ? error.text : NULL);
    if (r < 0)
        return;

    /* A torn read must not pass for a restart, which would count everything again. */
    figures.pause_ns = MAX(figures.pause_ns, candidate->figures.pause_ns);
    figures.pauses = MAX(figures.pauses, candidate->figures.pauses);
    candidate->figures = figures;
    candidate->read = jvms->measured = true;
    out->counter(out, origin_of(candidate->process), HSPERF_PAUSE_KEY, value_integer(figures.pause_ns));
    out->counter(out, origin_of(candidate->process), HSPERF_PAUSES_KEY, value_integer(figures.pauses));
    if (figures.approximate)
        out->approximate(out, HSPERF_PAUSE_KEY, figures.approximate);
}

static void add_candidates(struct jvms *jvms, const struct snapshot *snapshot) {
    FOREACH (process, snapshot->processes, snapshot->count) {
        if (!(*process)->ran || (*process)->threads < THREADS_MIN)
            continue;
        struct candidate *candidate;
        HASH_FIND_PTR(jvms->candidates, process, candidate);
        if (!candidate) {
            candidate = NEW(struct candidate);
            *candidate = (struct candidate){.process = *process, .fd = -1};
            HASH_ADD_PTR(jvms->candidates, process, candidate);
        }
        if (look_is_due(candidate, snapshot->now_ns))
            look_start(candidate, snapshot->now_ns);
    }
}

static int jvm_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                      UNUSED struct error *error) {
    struct jvms *jvms = state;
    if (snapshot->changed)
        add_candidates(jvms, snapshot);

    const char *trouble = jvms->trouble;
    for (struct candidate *candidate = jvms->candidates; candidate; candidate = candidate->hh.next) {
        look_collect(candidate, snapshot->now_ns + LOOK_WAIT_NS);
        if (candidate->fd >= 0 && (candidate->process->ran || !candidate->read))
            counters_read(jvms, candidate, out);
        if (candidate->read) {
            candidate->process->managed_heap = true;
            out->gauge(out, HSPERF_USED_KEY, value_integer(candidate->figures.used_bytes));
            out->gauge(out, HSPERF_COMMITTED_KEY, value_integer(candidate->figures.committed_bytes));
            out->gauge(out, HSPERF_MAX_KEY, value_integer(candidate->figures.max_bytes));
        } else if (candidate->trouble && !candidate->process->managed_heap) {
            trouble = candidate->trouble;
        }
    }
    if (trouble)
        out->unavailable(out, "jvm", trouble);
    if (trouble && jvms->measured)
        out->approximate(out, HSPERF_PAUSE_KEY, trouble);
    return 0;
}

static void candidate_remove(struct jvms *jvms, struct candidate *candidate) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer cannot follow uthash's links
    HASH_DEL(jvms->candidates, candidate);
    offload_release(candidate->offload);
    closep(&candidate->fd);
    free(candidate->trouble);
    free(candidate);
}

static void jvm_forget(void *state, const struct process *process, struct emitter *out) {
    struct jvms *jvms = state;
    struct candidate *candidate;
    HASH_FIND_PTR(jvms->candidates, &process, candidate);
    if (!candidate)
        return;
    look_collect(candidate, 0);
    /* The JVM has deleted the file, but the open descriptor still reads its last pauses. */
    if (candidate->fd >= 0)
        counters_read(jvms, candidate, out);
    if (candidate->trouble && !process->managed_heap)
        xreplace(&jvms->trouble, candidate->trouble);
    out->retire(out, origin_of(process));
    candidate_remove(jvms, candidate);
}

static int jvm_open(UNUSED const struct collector_context *context, void **ret_state,
                    UNUSED struct error *error) {
    *ret_state = NEW(struct jvms);
    return 0;
}

static void jvm_close(void *state) {
    struct jvms *jvms = state;
    struct candidate *candidate, *next;
    HASH_ITER (hh, jvms->candidates, candidate, next)
        candidate_remove(jvms, candidate);
    free(jvms->trouble);
    free(jvms);
}

const struct collector collector_jvm = {
    .name = "jvm",
    .help = "GC pauses and heap of HotSpot JVMs",
    .series = (const char *const[]){"gc_pause_ns", "gc_pauses", "heap_used_bytes", "heap_committed_bytes",
                                    "heap_max_bytes", NULL},
    .open = jvm_open,
    .sample = jvm_sample,
    .forget = jvm_forget,
    .close = jvm_close,
};
