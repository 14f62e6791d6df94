#include "collectors/runtime/jvm_counters.h"

#include <uthash.h>

#include "collectors/collector.h"
#include "collectors/runtime/hsperf.h"
#include "collectors/runtime/hsperf_locate.h"
#include "collectors/runtime/jvm_detect.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/parse.h"

/* A JVM maps its counter file before it starts its own threads, and has a dozen. So a process with fewer
 * than this is not looked at, and one lookup settles the matter until it gains threads. */
#define THREADS_MIN 5
#define LOOKUP_WAIT_NS (2 * NS_PER_MS)
#define LOOKUP_AGAIN_MIN_NS (200 * NS_PER_MS)
#define PAUSE_MIN_NS 1000

/* A JVM with no counter file is given this long for the probe to take over, before totals are marked. */
#define TAKE_OVER_NS (2 * NS_PER_S)

struct lookup {
    pid_t thread;
    int result; /* a descriptor, or a negative errno */
    struct error error;
};

enum file_state {
    FILE_UNREAD,   /* nothing has been read yet */
    FILE_MISSING,  /* the last lookup or read failed; a later one may succeed */
    FILE_VALID,    /* `figures` are current */
    FILE_DAMAGED,  /* it was valid, and is not trusted again */
    FILE_REPLACED, /* the probe has taken over */
};

struct candidate {
    struct process *process;
    uint64_t origin_id;
    struct offload *offload;
    struct lookup *lookup; /* belongs to `offload` */
    int threads_at_lookup;
    char name_at_lookup[16];
    int64_t next_lookup_ns, backoff_ns;
    int fd;
    enum file_state state;
    struct hsperf figures;
    char *fault;            /* why this JVM has no figures */
    int64_t fault_since_ns; /* when a sample first found that; or 0 */
    UT_hash_handle hh, by_origin;
};

struct jvms {
    struct candidate *candidates;
    bool measured;
    char *fault; /* that of a JVM which has gone */
};

/* The candidates of all workers. */
static struct candidate *all_candidates;

enum series_source jvm_counters_offer_probe(uint64_t origin_id, bool last_chance) {
    struct candidate *candidate;
    HASH_FIND(by_origin, all_candidates, &origin_id, sizeof(origin_id), candidate);
    enum file_state state = candidate ? candidate->state : FILE_UNREAD;
    if (state == FILE_VALID)
        return SOURCE_COUNTER_FILE;
    if (state == FILE_UNREAD && !last_chance)
        return SOURCE_NONE;
    if (candidate) {
        candidate->state = FILE_REPLACED;
        if (candidate->process->heap_source == SOURCE_COUNTER_FILE)
            candidate->process->heap_source = SOURCE_SHARED_FILE;
        offload_release(TAKE_POINTER(candidate->offload));
        closep(&candidate->fd);
        free(TAKE_POINTER(candidate->fault));
    }
    return SOURCE_SHARED_FILE;
}

static void lookup_run(void *argument) {
    struct lookup *lookup = argument;
    lookup->result = jvm_open_counters(lookup->thread, &lookup->error);
}

static void lookup_free(void *argument) {
    struct lookup *lookup = argument;
    closep(&lookup->result);
    free(lookup);
}

static void lookup_start(struct candidate *candidate, int64_t now_ns) {
    candidate->lookup = NEW(struct lookup);
    *candidate->lookup = (struct lookup){candidate->process->thread, -ESRCH};
    candidate->offload = offload_start(lookup_run, lookup_free, candidate->lookup);
    candidate->threads_at_lookup = candidate->process->threads;
    memcpy(candidate->name_at_lookup, candidate->process->name, sizeof(candidate->name_at_lookup));
    candidate->next_lookup_ns = now_ns + candidate->backoff_ns;
    candidate->backoff_ns = MAX(candidate->backoff_ns * 2, LOOKUP_AGAIN_MIN_NS);
}

static void lookup_collect(struct candidate *candidate, int64_t deadline_ns) {
    if (!candidate->offload || !offload_wait(candidate->offload, deadline_ns))
        return;
    int r = candidate->lookup->result;
    if (r >= 0)
        candidate->fd = TAKE_FD(candidate->lookup->result);
    xreplace(&candidate->fault, jvm_has_failed(candidate->process, r) ? candidate->lookup->error.text : NULL);
    candidate->state = candidate->fault ? FILE_MISSING : FILE_UNREAD;
    offload_release(TAKE_POINTER(candidate->offload));
}

static bool lookup_is_due(const struct candidate *candidate, int64_t now_ns) {
    if (candidate->fd >= 0 || candidate->offload || candidate->state == FILE_DAMAGED ||
        candidate->state == FILE_REPLACED)
        return false;
    return !text_equal(candidate->process->name, candidate->name_at_lookup) ||
           (candidate->process->threads > candidate->threads_at_lookup &&
            now_ns >= candidate->next_lookup_ns);
}

/* A full collection inside a young one is timed by both, so the pauses can add up to twice the JVM's age. */
static bool is_possible(const struct hsperf *figures, const struct process *process) {
    int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - proc_ticks_to_ns((int64_t)process->start_ticks);
    return figures->pause_ns <= 2 * age_ns && figures->pauses <= age_ns / PAUSE_MIN_NS;
}

static int read_figures(const struct candidate *candidate, struct hsperf *ret, struct error *error) {
    static struct buffer file; /* shared by every JVM, since only the sampling thread comes here */
    buffer_truncate(&file, 0);
    int r =
        lseek(candidate->fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(candidate->fd, HSPERF_SIZE_MAX, &file);
    if (r < 0)
        return error_set(error, r, "cannot read a JVM's counter file: %m");
    r = candidate->state == FILE_VALID
            ? hsperf_parse_again(file.data, file.length, &candidate->figures, ret, error)
            : hsperf_parse(file.data, file.length, ret, error);
    if (r == 0 && !is_possible(ret, candidate->process))
        return error_set(error, -EBADMSG, "the counter file has more pauses than fit in the JVM's life");
    return r;
}

static void mark_pauses(struct emitter *out, const char *reason) {
    out->approximate(out, HSPERF_PAUSE_KEY, reason);
    out->approximate(out, HSPERF_PAUSES_KEY, reason);
}

/* The JVM adds to whatever the file holds, so the file stays wrong even if it parses again later. */
static void give_up_file(struct candidate *candidate, const char *cause, struct emitter *out) {
    CLEANUP_FREE char *reason = xasprintf("a JVM's counter file was spoiled while the JVM ran: %s", cause);
    xreplace(&candidate->fault, reason);
    mark_pauses(out, reason);
    candidate->state = FILE_DAMAGED;
    closep(&candidate->fd);
}

static void counters_read(struct jvms *jvms, struct candidate *candidate, struct emitter *out) {
    struct hsperf figures;
    struct error error;
    int r = read_figures(candidate, &figures, &error);
    /* The kernel does not promise to copy a word whole, so one bad read proves nothing. */
    if (r < 0)
        r = read_figures(candidate, &figures, &error);
    if (r < 0 && candidate->state == FILE_VALID)
        return give_up_file(candidate, error.text, out);
    if (r < 0) {
        xreplace(&candidate->fault, r == -EAGAIN ? NULL : error.text);
        candidate->state = candidate->fault ? FILE_MISSING : FILE_UNREAD;
        return;
    }

    free(TAKE_POINTER(candidate->fault));
    candidate->figures = figures;
    candidate->state = FILE_VALID;
    jvms->measured = true;
    out->counter(out, origin_of(candidate->process), HSPERF_PAUSE_KEY, value_integer(figures.pause_ns));
    out->counter(out, origin_of(candidate->process), HSPERF_PAUSES_KEY, value_integer(figures.pauses));
    if (figures.approximate)
        mark_pauses(out, figures.approximate);
}

/* A missing file is not a fault when something else reports the JVM's heap. */
static const char *fault_of(const struct candidate *candidate) {
    return candidate->state == FILE_DAMAGED || candidate->process->heap_source == SOURCE_NONE
               ? candidate->fault
               : NULL;
}

static void add_candidates(struct jvms *jvms, const struct snapshot *snapshot) {
    FOREACH (process, snapshot->processes, snapshot->count) {
        if (!(*process)->ran || (*process)->threads < THREADS_MIN)
            continue;
        struct candidate *candidate;
        HASH_FIND_PTR(jvms->candidates, process, candidate);
        if (!candidate) {
            candidate = NEW(struct candidate);
            *candidate = (struct candidate){*process, origin_of(*process).id, .fd = -1};
            HASH_ADD_PTR(jvms->candidates, process, candidate);
            HASH_ADD(by_origin, all_candidates, origin_id, sizeof(candidate->origin_id), candidate);
        }
        if (lookup_is_due(candidate, snapshot->now_ns))
            lookup_start(candidate, snapshot->now_ns);
    }
}

static int jvm_sample(void *state, const struct snapshot *snapshot, struct emitter *out,
                      UNUSED struct error *error) {
    struct jvms *jvms = state;
    if (snapshot->changed)
        add_candidates(jvms, snapshot);

    const char *fault = jvms->fault, *lasting_fault = jvms->fault;
    for (struct candidate *candidate = jvms->candidates; candidate; candidate = candidate->hh.next) {
        lookup_collect(candidate, snapshot->now_ns + LOOKUP_WAIT_NS);
        if (candidate->fd >= 0 && (candidate->process->ran || candidate->state != FILE_VALID))
            counters_read(jvms, candidate, out);
        if (candidate->state == FILE_VALID) {
            source_claim(&candidate->process->heap_source, SOURCE_COUNTER_FILE);
            out->gauge(out, HSPERF_USED_KEY, value_integer(candidate->figures.used_bytes));
            out->gauge(out, HSPERF_COMMITTED_KEY, value_integer(candidate->figures.committed_bytes));
            out->gauge(out, HSPERF_MAX_KEY, value_integer(candidate->figures.max_bytes));
            if (candidate->figures.min_bytes > 0)
                out->peak(out, HSPERF_MIN_KEY, value_integer(candidate->figures.min_bytes));
        }
        if (!fault_of(candidate))
            continue;
        fault = candidate->fault;
        candidate->fault_since_ns = candidate->fault_since_ns ?: snapshot->now_ns;
        if (snapshot->final || snapshot->now_ns - candidate->fault_since_ns > TAKE_OVER_NS)
            lasting_fault = fault;
    }
    out->unavailable(out, "jvm", fault);
    if (lasting_fault && jvms->measured)
        mark_pauses(out, lasting_fault);
    return jvms->candidates ? 0 : COLLECTOR_IDLE;
}

static void candidate_remove(struct jvms *jvms, struct candidate *candidate) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer cannot follow uthash's links
    HASH_DEL(jvms->candidates, candidate);
    HASH_DELETE(by_origin, all_candidates, candidate);
    offload_release(candidate->offload);
    closep(&candidate->fd);
    free(candidate->fault);
    free(candidate);
}

/* A heap can fill between two samples, and a JVM often ends with its heap at its fullest. */
static void emit_last_heap(const struct hsperf *figures, struct emitter *out) {
    struct value used = value_integer(figures->used_bytes);
    out->peak(out, "heap_peak_bytes", used);
    out->peak(out, "heap_used_peak_bytes{runtime=\"jvm\"}", used);
    if (figures->max_bytes > 0 && figures->used_bytes >= figures->max_bytes / 10 * 9)
        out->peak(out, "heap_full_bytes{runtime=\"jvm\"}", used);
}

static void jvm_forget(void *state, const struct process *process, struct emitter *out) {
    struct jvms *jvms = state;
    struct candidate *candidate;
    HASH_FIND_PTR(jvms->candidates, &process, candidate);
    if (!candidate)
        return;
    lookup_collect(candidate, 0);
    /* The JVM has deleted the file, but the open descriptor still reads its last pauses. */
    if (candidate->fd >= 0)
        counters_read(jvms, candidate, out);
    if (candidate->state == FILE_VALID)
        emit_last_heap(&candidate->figures, out);
    if (fault_of(candidate))
        xreplace(&jvms->fault, candidate->fault);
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
    free(jvms->fault);
    free(jvms);
}

static const struct series_desc jvm_series[] = {
    {"heap_min_bytes", SERIES_PEAK, UNIT_BYTES, "runtime",
     "The smallest heap that the program starts with; only for Spark."},
    {0},
};

const struct collector collector_jvm = {
    .name = "jvm",
    .help = "GC pauses and heap of HotSpot JVMs",
    .series = (const char *const[]){"gc_pause_ns", "gc_pauses", "heap_used_bytes", "heap_committed_bytes",
                                    "heap_max_bytes", "heap_full_bytes", NULL},
    .own_series = jvm_series,
    .open = jvm_open,
    .sample = jvm_sample,
    .forget = jvm_forget,
    .close = jvm_close,
};
