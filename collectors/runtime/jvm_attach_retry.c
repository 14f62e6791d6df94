#include "collectors/runtime/jvm_attach_retry.h"

#include <uthash.h>

#include "collectors/runtime/jvm_attach.h"
#include "collectors/runtime/jvm_detect.h"
#include "core/base/cleanup.h"
#include "core/base/clock.h"
#include "core/base/offload.h"
#include "core/base/text.h"
#include "kernel/procfs/parse.h"

/* A JVM that has started has more threads than this. */
#define THREADS_MIN 8

/* A JVM that has only just begun is left to finish starting. Each later try waits twice as long. */
#define FIRST_DELAY_NS (500 * NS_PER_MS)

struct attach {
    struct jvm_target target;
    char *path;
    int result;
    struct error error;
};

struct candidate {
    const struct process *process;
    struct offload *offload;
    struct attach *attach; /* belongs to `offload` */
    int result;            /* of the last try */
    int threads_at_try;
    int64_t next_try_ns, backoff_ns;
    char *fault;
    UT_hash_handle hh;
};

struct candidates {
    struct candidate *by_process;
    char *fault; /* that of a JVM which has gone */
};

static void attach_run(void *argument) {
    struct attach *attach = argument;
    attach->result = jvm_attach(&attach->target, attach->path, &attach->error);
}

static void attach_free(void *argument) {
    struct attach *attach = argument;
    free(attach->path);
    free(attach);
}

static void try_start(struct candidate *candidate, const char *path, int64_t now_ns) {
    const struct process *process = candidate->process;
    candidate->attach = NEW(struct attach);
    *candidate->attach = (struct attach){
        {process->pid, process->thread, process->start_ticks, process->predates}, xstrdup(path)};
    candidate->offload = offload_start(attach_run, attach_free, candidate->attach);
    candidate->threads_at_try = process->threads;
    candidate->next_try_ns = now_ns + candidate->backoff_ns;
    candidate->backoff_ns *= 2;
}

static void try_collect(struct candidate *candidate) {
    if (!candidate->offload || !offload_wait(candidate->offload, 0))
        return;
    int r = candidate->result = candidate->attach->result;
    xreplace(&candidate->fault, jvm_has_failed(candidate->process, r) ? candidate->attach->error.text : NULL);
    offload_release(TAKE_POINTER(candidate->offload));
}

/* A program can turn into a JVM by exec, or start one inside itself. */
static bool needs_try(const struct candidate *candidate) {
    return candidate->result == -EAGAIN ||
           (candidate->result == -ENOEXEC && candidate->process->threads != candidate->threads_at_try);
}

static struct candidate *candidate_of(const struct candidates *candidates, const struct process *process) {
    struct candidate *candidate;
    HASH_FIND_PTR(candidates->by_process, &process, candidate);
    return candidate;
}

/* The state is made with the first candidate, since most workers never have one. */
static void add_candidates(void **state, const struct snapshot *snapshot) {
    FOREACH (each, snapshot->processes, snapshot->count) {
        const struct process *process = *each;
        if (!process->ran || process->threads < THREADS_MIN)
            continue;
        struct candidates *candidates = *state = *state ?: NEW(struct candidates);
        if (candidate_of(candidates, process))
            continue;
        int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - proc_ticks_to_ns((int64_t)process->start_ticks);
        struct candidate *candidate = NEW(struct candidate);
        *candidate = (struct candidate){.process = process,
                                        .result = -EAGAIN,
                                        .next_try_ns = snapshot->now_ns - age_ns + FIRST_DELAY_NS,
                                        .backoff_ns = FIRST_DELAY_NS};
        HASH_ADD_PTR(candidates->by_process, process, candidate);
    }
}

static bool attach_sample(void **state, const char *path, const struct snapshot *snapshot,
                          struct emitter *out) {
    if (snapshot->changed)
        add_candidates(state, snapshot);
    struct candidates *candidates = *state;
    if (!candidates)
        return false;

    const char *fault = candidates->fault;
    bool busy = false;
    for (struct candidate *candidate = candidates->by_process; candidate; candidate = candidate->hh.next) {
        try_collect(candidate);
        if (!snapshot->final && !candidate->offload && needs_try(candidate) &&
            snapshot->now_ns >= candidate->next_try_ns)
            try_start(candidate, path, snapshot->now_ns);
        busy |= candidate->offload || needs_try(candidate);
        if (candidate->fault && candidate->result != -EAGAIN)
            out->warn(out, candidate->fault);
        fault = candidate->fault ?: fault;
    }
    if (fault)
        out->unavailable(out, "probe_jvm", fault);
    return busy;
}

static void attach_forget(void *state, const struct process *process) {
    struct candidates *candidates = state;
    struct candidate *candidate = candidate_of(candidates, process);
    if (!candidate)
        return;
    try_collect(candidate);
    if (candidate->fault)
        xreplace(&candidates->fault, candidate->fault);
    else if (!candidate->offload && candidate->result == -EAGAIN && text_equal(process->name, "java"))
        xreplace(&candidates->fault, "a JVM ended before the probe could be attached to it");
    HASH_DEL(candidates->by_process, candidate);
    offload_release(candidate->offload);
    free(candidate->fault);
    free(candidate);
}

static void attach_close(void *state) {
    struct candidates *candidates = state;
    while (candidates->by_process)
        attach_forget(candidates, candidates->by_process->process);
    free(candidates->fault);
    free(candidates);
}

const struct runtime_attach jvm_attach_retry = {attach_sample, attach_forget, attach_close};
